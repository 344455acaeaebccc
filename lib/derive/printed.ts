/** Numbers as documents print them: `1,234.50`, `1.234,50`, `(12.00)`, `$5`. */

// A whole part has no leading zero, because 00123 is an identifier. There is no exponent.
const grouped = (separator: string) => `[1-9]\\d{0,2}(?:${separator}\\d{3})+`;
const ungrouped = "0|[1-9]\\d*";
const lakhs = "[1-9]\\d?(?:,\\d\\d)+,\\d{3}";

const withPoint = new RegExp(
  `^(?:(?:${ungrouped}|${grouped(",")}|${grouped("['’]")}|${lakhs})(?:\\.\\d+)?|(?:${grouped(" ")})?\\.\\d+)$`,
);
const withComma = new RegExp(`^(?:${ungrouped}|${grouped("[. '’]")}),\\d+$`);
/** A sign or a currency symbol may stand on either side. */
const signed =
  /^(?:(\()\p{Sc}? ?(?<inside>[^()]+?) ?\p{Sc}?\)|([+-])? ?\p{Sc}? ?(-)?(?<digits>[\d.][\d.,'’ ]*?) ?\p{Sc}?(-)?)$/u;

/** As plain digits with a point, such as `-1234.50`. Where both readings are possible, a comma groups and a point divides. */
export function plainNumber(text: string): string | undefined {
  const found = signed.exec(text);
  if (!found) return undefined;
  const [, bracket, , before, between, , after] = found;
  const signs = [bracket, before, between, after].filter(Boolean);
  const digits = found.groups?.inside ?? found.groups?.digits ?? "";
  // In brackets, only an amount is negative: (1) numbers a note.
  if (signs.length > 1 || (bracket && !/[.,]/.test(digits))) return undefined;
  const sign = signs.length > 0 && before !== "+" ? "-" : "";
  if (withPoint.test(digits)) return sign + digits.replace(/[^\d.]/g, "");
  return withComma.test(digits) ? sign + digits.replace(/[^\d,]/g, "").replace(",", ".") : undefined;
}

/** A number, such as `1.234`, that could be read either way and stands among others with a decimal comma. */
export function findAmbiguous(values: readonly string[]): string | undefined {
  const digits = (value: string) => value.replace(/^[^\d.]+|\D+$/g, "");
  const numbers = values.filter((value) => value.length < 100 && plainNumber(value));
  const hasDecimalComma = numbers.map(digits).some((each) => withComma.test(each) && !withPoint.test(each));
  return hasDecimalComma ? numbers.find((value) => /^[1-9]\d{0,2}[.,]\d{3}$/.test(digits(value))) : undefined;
}

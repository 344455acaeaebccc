/** Numbers as documents print them: `1,234.50`, `1.234,50`, `(12.00)`, `$5`. */
import { withPlainDigits } from "../language.ts";

// A whole part has no leading zero, because 00123 is an identifier. There is no exponent.
const grouped = (separator: string) => `[1-9]\\d{0,2}(?:${separator}\\d{3})+`;
const ungrouped = "0|[1-9]\\d*";
const lakhs = "[1-9]\\d?(?:,\\d\\d)+,\\d{3}";

const withPoint = new RegExp(
  `^(?:(?:${ungrouped}|${grouped(",")}|${grouped("['’]")}|${lakhs})(?:\\.\\d+)?|(?:${grouped(" ")})?\\.\\d+)$`,
);
const withComma = new RegExp(`^(?:(?:${ungrouped}|${grouped("[. '’]")}),\\d+)$`);
const withPoints = new RegExp(`^${grouped("\\.")}$`);

/** Not every ISO code, since "top 10" and "all 5" are no amounts. Texts have been folded to lower case. */
const codes =
  "rm|rp\\.?|rs\\.?|kr\\.?|zł|kč|đ|元|円|บาท|usd|eur|gbp|chf|jpy|cny|rmb|hkd|sgd|myr|idr|thb|vnd|php|inr|mmk|aud|cad";
const currency = `(?<currency>[a-z]{0,2}\\$|\\p{Sc}|${codes})`;
const [leading, trailing] = [`^(?<sign>[(+-]?) ?${currency} ?`, ` ?${currency}(?<sign>[)-]?)$`].map(
  (source) => new RegExp(source, "u"),
) as [RegExp, RegExp];
const signed = /^(?:\((?<inside>[\d.][\d.,'’ ]*)\)|(?<before>[+-])? ?(?<digits>[\d.][\d.,'’ ]*)(?<after>-)?)$/;

/** Its digits with their separators, without what stands around them. */
function partsOf(text: string): { sign: string; digits: string; unit: string } | undefined {
  const found = leading.exec(text) ?? trailing.exec(text) ?? / ?(?<currency>%)(?<sign>\)?)$/.exec(text);
  const bare = withPlainDigits(found ? text.replace(found[0], found.groups?.sign ?? "") : text);
  const { inside, before, digits = inside, after } = signed.exec(bare)?.groups ?? {};
  // In brackets, only an amount is negative: (1) numbers a note.
  if (!digits || (before && after) || (inside && !found && !/[.,]/.test(inside))) return undefined;
  return {
    sign: inside || after || before === "-" ? "-" : "",
    digits: digits.trim(),
    unit: found?.groups?.currency ?? "",
  };
}

export type Mark = "point" | "comma";

/** As plain digits with a point, such as `-1234.50`. Where both readings are possible, `mark` is the decimal one. */
export function plainNumber(text: string, mark: Mark = "point"): string | undefined {
  const { sign = "", digits = "", unit = "" } = partsOf(text) ?? {};
  // Four groups between points could be an IP address, unless they are money.
  const isGrouped = withPoints.test(digits) && (unit !== "" || digits.length < 12);
  const byComma = withComma.test(digits) || isGrouped ? digits.replace(/[^\d,]/g, "").replace(",", ".") : undefined;
  const byPoint = withPoint.test(digits) ? digits.replace(/[^\d.]/g, "") : undefined;
  const plain = mark === "point" ? (byPoint ?? byComma) : (byComma ?? byPoint);
  return plain && sign + plain;
}

/** Such as `1,234` and `1.234`. */
export function isAmbiguous(text: string): boolean {
  return plainNumber(text, "point") !== plainNumber(text, "comma");
}

/** The decimal mark that a number shows its document to use. `1.2` shows none, because sections are numbered so everywhere. */
export function markOf(text: string): Mark | undefined {
  const { digits = "", unit = "" } = (text.length < 100 && partsOf(text)) || {};
  if (!/[.,]/.test(digits) || !plainNumber(text) || (unit === "" && /^[1-9]\d*[.,]\d$/.test(digits))) return undefined;
  if (!isAmbiguous(text)) return withPoint.test(digits) ? "point" : "comma";
  // These currencies are not priced in thousandths. Where fuel is, as in $3.499, the mark is a point.
  if (digits.includes(",")) return /[$£¥₩₹฿₱元円]|^(rm|rs|usd|gbp|jpy|บาท)/.test(unit) ? "point" : undefined;
  return /^(rp|idr|vnd|₫|đ)/.test(unit) ? "comma" : undefined;
}

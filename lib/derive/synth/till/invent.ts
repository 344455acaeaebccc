/** Invents a till receipt: a short item list amid a shop's header, totals, payments and tax summary. */
import { sum } from "../../../numbers.ts";
import type { Random } from "../random.ts";
import { Writer } from "../writer.ts";
import { askTill } from "./fields.ts";
import { digits, ItemPrinter, inventItems, inventName, money } from "./items.ts";
import type { Line, Till } from "./lines.ts";

const rule: Line = { cells: [], mark: "rule" };
const blank: Line = { cells: [] };
const streets = ["Harbour Road", "Jalan Mawar", "Market Street", "Jalan Besar", "Station Square", "Taman Indah"];
const farewells = [
  "Thank you. Please come again",
  "Goods sold are not returnable",
  "Exchange within 7 days with receipt",
  "All prices include tax",
  "Keep this slip for warranty",
  "Have a nice day!",
  "Open daily 10.00 to 22.00",
];

export function inventTill(random: Random, heldOut: boolean) {
  const writer = new Writer(random, heldOut);
  const width = random.integer(36, 48);
  const items = inventItems(random);
  const printer = new ItemPrinter(random, width, heldOut);
  const maybe = (chance: number, ...lines: Line[]) => (random.chance(chance) ? lines : []);
  const centred = (text: string, loud = false): Line => ({ cells: [{ text, at: width / 2, align: "center" }], loud });
  const both = (left: string, right: string): Line => ({
    cells: [
      { text: left, at: 0 },
      { text: right, at: width, align: "right" },
    ],
  });
  const gap = () => random.pick([[rule], [rule], [rule], [blank], []]);

  const header = [
    centred(
      `${inventName(random).slice(0, 16)} ${random.pick(["Trading", "Mart", "Cafe", "Hardware", "Sdn Bhd", "Ltd"])}`,
      random.chance(0.6),
    ),
    ...maybe(0.7, centred(`(Co. No. ${digits(random, 6)}-X)`)),
    centred(`No. ${random.integer(1, 99)}, ${random.pick(streets)} ${random.integer(1, 30)}/${random.integer(1, 9)},`),
    centred(`${digits(random, 5)} ${random.pick(streets)}`),
    ...maybe(0.7, centred(`Tel: 0${digits(random, 1)}-${digits(random, 8)}`)),
    ...maybe(0.7, centred(`${random.pick(["GST ID", "Tax Reg No", "VAT No"])}: ${digits(random, 12)}`)),
    ...maybe(
      0.8,
      ...gap(),
      centred(random.pick(["Tax Invoice", "Receipt", "Cash Sale"]), random.chance(0.6)),
      ...gap(),
    ),
    ...maybe(0.8, both(`Doc No: ${writer.code()}`, writer.date())),
    ...maybe(0.6, both(`Cashier: ${digits(random, 3)}`, `${random.integer(10, 22)}:${random.integer(10, 59)}`)),
    ...maybe(
      0.4,
      both(`Table ${random.integer(1, 40)}`, `Pax: ${random.integer(1, 6)}`),
      both("Order", digits(random, 5)),
    ),
    ...maybe(0.2, blank, both("Bill to:", ""), both(`${random.integer(1, 99)} ${random.pick(streets)}`, ""), blank),
  ];
  const spaced = random.chance(0.1);
  const body = [
    ...gap(),
    ...maybe(0.75, ...printer.head(), ...gap()),
    ...items.flatMap((item, index) => [...printer.row(item, index), ...(spaced ? [blank] : [])]),
    ...gap(),
  ];

  const amounts = items.map(({ quantity, price }) => quantity * price).filter(Boolean);
  const { rows, summary, sums } = inventTotals(random, sum(amounts), sum(items.map(({ quantity }) => quantity)));
  const [edge, namesAt, currency] = [
    random.pick([printer.edge, printer.edge, width]),
    random.pick([0, 0, 6, undefined]),
    random.pick(["", "", "", "RM "]),
  ];
  const totals = rows.flatMap(([name, value, loud]): Line[] => {
    const label =
      namesAt === undefined
        ? { text: `${name} :`, at: edge - 11, align: "right" as const }
        : { text: name, at: namesAt };
    const text = /\.\d\d$/.test(value) ? currency + value : value;
    return [
      { cells: [label, { text, at: edge, align: "right" }], loud: loud && random.chance(0.5) },
      ...maybe(0.12, rule),
    ];
  });
  const table = summary.map(
    (row): Line => ({
      cells: row.map((text, place) =>
        place ? { text, at: width - 13 * (2 - place) - 1, align: "right" } : { text, at: 0 },
      ),
    }),
  );
  const footer = [
    ...maybe(0.7, ...gap(), ...table),
    ...gap(),
    ...random.sample(farewells, random.integer(1, 4)).map((text) => centred(text)),
    ...maybe(0.25, blank, { cells: [], mark: "barcode" }, blank),
  ];

  const till: Till = { width, lines: [...header, ...body, ...totals, ...footer] };
  return { till, labels: askTill(writer, amounts.map(money), sums) };
}

/** The rows below the items. Whatever else they hold, the sum of the lines is among them. */
function inventTotals(random: Random, net: number, quantity: number) {
  type Row = [name: string, value: string, loud?: boolean];
  const maybe = (chance: number, ...rows: Row[]) => (random.chance(chance) ? rows : []);
  const added = random.chance(0.3);
  const service = added && random.chance(0.4) ? Math.round(net / 10) : 0;
  const tax = Math.round(added ? 0.06 * (net + service) : net - net / 1.06);
  const due = net + service + (added ? tax : 0);
  const total = 5 * Math.round(due / 5);
  const cash = random.pick([total, ...[100, 1000, 5000].map((note) => note * Math.ceil(total / note))]);

  const subtotal: Row = [
    random.pick(
      added
        ? ["Subtotal", "Sub Total", "Total Excl. GST"]
        : ["Subtotal", "Total", "Total Incl. GST", "Total Amount", "Total Sales"],
    ),
    money(net),
  ];
  const taxRow: Row = [random.pick(["GST 6%", "Total GST", "Tax @ 6%", "GST Payable"]), money(tax)];
  const exclusive: Row = ["Total Excl. GST", money(net - tax)];
  const payable: Row = [
    random.pick(["Total", "Grand Total", "Net Total", "Total Payable", "Amount Due", "Rounded Total"]),
    money(total),
    true,
  ];
  const rows: Row[] = [
    ...maybe(0.4, [
      random.pick(["Total Qty", "Item Count", "No. of items"]),
      quantity.toFixed(random.pick([0, 0, 0, 3])),
    ]),
    ...(added ? [] : maybe(0.25, exclusive, taxRow)),
    ...maybe(net === total ? 0.7 : 1, subtotal),
    ...maybe(0.3, ["Discount", "0.00"]),
    ...maybe(service ? 1 : 0, ["Service Charge 10%", money(service)]),
    ...maybe(added ? 1 : 0, taxRow),
    ...maybe(due === total ? 0.4 : 1, [random.pick(["Rounding", "Rounding Adj", "Round Amt"]), money(total - due)]),
    payable,
    [random.pick(["Cash", "Cash", "Paid", "Tendered", "Card"]), money(cash)],
    ...maybe(0.85, ["Change", money(cash - total)]),
  ];
  const figures = [money(due - tax), money(tax)];
  const summary = [
    ["Tax Summary", "Amount", "Tax"],
    [random.pick(["SR 6%", "S = 6%", "T"]), ...figures],
    ...(random.chance(0.4) ? [["Total", ...figures]] : []),
  ];
  const sums = rows.filter((row) => [exclusive, subtotal, payable].includes(row)).map(([, value]) => value);
  return { rows, summary, sums: sums.filter((value, place) => value !== sums[place - 1]) };
}

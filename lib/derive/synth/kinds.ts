/** Invents receipts, invoices, statements, utility bills and forms, with the fields that can be asked of each. */
import { sum } from "../../numbers.ts";
import { compileFormula } from "../formula.ts";
import type { Step } from "../operators.ts";
import type { Block, Page } from "./page.ts";
import type { Writer } from "./writer.ts";

const goods = {
  drinks: "Coffee,Green tea,Orange juice,Latte,Mineral water,Cola,Lemonade,Cocoa,Milkshake,Espresso".split(","),
  food: "Bread,Soup,Salad,Fried rice,Cheesecake,Omelette,Noodles,Sandwich,Pasta,Apple pie".split(","),
  stationery: "Pencil,Notebook,Stapler,Envelopes,Eraser,Ruler,Glue stick,Marker,Folder,Ink pen".split(","),
};
const services =
  "Consulting,Design,Hosting,Repairs,Training,Delivery,Cleaning,Licence,Support,Printing,Storage,Audit".split(",");
const places = "Harbour,Maple,Northgate,Sunrise,Oakfield,Riverside,Summit,Cedar,Union,Meadow".split(",");

const pairs = (...rows: [string, string][]): Block => ({ kind: "pairs", rows });

function receipt(writer: Writer): Page {
  const { random } = writer;
  const all = Object.entries(goods).flatMap(([category, names]) => names.map((name) => ({ category, name })));
  const lines = random.sample(all, writer.rowCount(25)).map((good) => {
    const [quantity, price] = [random.pick([1, 1, 1, 2, 3]), writer.cents(3000)];
    return { ...good, quantity, price, amount: writer.money(quantity * price) };
  });
  writer.askAbout(
    "line amount",
    lines.map(({ amount }) => amount),
  );
  if (lines.length <= 8) askByCategory(writer, lines);

  // The printed total includes a charge, so it is not the sum of the lines.
  const net = sum(lines.map(({ quantity, price }) => quantity * price));
  const charge = Math.ceil(net * random.pick([0.06, 0.1, 0.2]));
  const cash = 1000 * Math.ceil((net + charge + 1) / 1000);
  const total = writer.optional("total", ["TOTAL", "Total due", "Amount payable"], writer.money(net + charge), 1);
  const [item, amount] = [writer.say("Item", "Description", "Article"), writer.say("Amount", "Total", "Value")];
  const table: Block = random.chance(0.5)
    ? { kind: "table", head: [item, amount], rows: lines.map((line) => [line.name, line.amount]), numeric: 1 }
    : {
        kind: "table",
        head: [item, "Qty", writer.say("Price", "Each", "Unit"), amount],
        rows: lines.map((line) => [line.name, String(line.quantity), writer.money(line.price), line.amount]),
        numeric: 3,
      };
  return {
    title: `${random.pick(places)} ${random.pick(["Market", "Cafe", "Store", "Corner"])}`,
    blocks: [
      pairs(
        ["Date", writer.date()],
        ...writer.optional("receipt_number", ["Receipt", "Receipt no.", "Slip no."], writer.code()),
      ),
      table,
      pairs([writer.say("Tax", "Service", "Surcharge"), writer.money(charge)], ...total, [
        writer.say("Cash", "Paid", "Tendered"),
        writer.money(cash),
      ]),
    ],
  };
}

/** The page does not print categories, so each item is judged before the amounts are added. */
function askByCategory(writer: Writer, lines: { category: string; name: string; amount: string }[]): void {
  const { category } = writer.random.pick(lines);
  const belongs = (line: (typeof lines)[number]) => line.category === category;
  const amounts = lines.filter(belongs).map(({ amount }) => amount);
  if (amounts.length < 2) return;
  const judgements = lines.map(
    (line): Step => ({ op: "match", args: [line.name, category], result: belongs(line) ? "yes" : "no" }),
  );
  const { steps, answer } = compileFormula("sum", amounts);
  const descriptions = [
    `The sum of the line amounts for ${category}.`,
    `What was spent on ${category}, before charges.`,
    `Of the lines, add up only the ${category}.`,
  ] as const;
  const evidence = lines.flatMap((line) => (belongs(line) ? [line.name, line.amount] : [line.name]));
  writer.ask("category sum", `${category}_sum`, descriptions, {
    plan: `items and amounts of ${category}`,
    evidence,
    steps: [...judgements, ...steps],
    answer,
  });
}

function invoice(writer: Writer): Page {
  const { random } = writer;
  const rows = random
    .sample(services, writer.rowCount(12))
    .map((name): [string, string, string] => [
      name,
      String(random.integer(3, 24)),
      writer.money(writer.cents(190_000)),
    ]);
  const [name, quantity, price] = random.pick(rows);
  const costs = [
    `The quantity of ${name} times its unit price.`,
    `What ${name} costs in all.`,
    `The line total for ${name}, which is not printed.`,
  ] as const;
  writer.ask("product", "line_total", costs, {
    plan: `quantity and price of ${name}`,
    evidence: [quantity, price],
    formula: "product",
  });
  writer.askAbout(
    "unit price",
    rows.map((row) => row[2]),
  );
  if (rows.length <= 6) {
    const lists = [
      "Each line, as name | quantity | unit price.",
      "The rows, as name | quantity | unit price.",
      "List the lines, as name | quantity | unit price.",
    ] as const;
    writer.ask("list", "lines", lists, {
      plan: "lines",
      evidence: rows.map((row) => row.join(" | ")),
      formula: "last",
    });
  }

  const [deposit, rate] = [writer.money(writer.cents(400_000)), String(random.pick([3, 5, 8, 12, 15, 25]))];
  const fees = [
    "The handling fee: its percentage of the deposit, to 2 places.",
    "The deposit times the handling rate, to 2 places.",
    "How much the handling on the deposit is, to 2 places.",
  ] as const;
  writer.ask("percentage", "handling_fee", fees, {
    plan: "deposit and rate",
    evidence: [deposit, rate],
    formula: "round(x1 * x2 / 100, 2)",
  });
  const heading = [
    ...writer.optional("invoice_number", ["Invoice no.", "Number", "Reference"], writer.code(), 0.8),
    ...writer.optional("due_date", ["Due", "Due date", "Pay by"], writer.date()),
  ];
  return {
    title: `${random.pick(places)} ${random.pick(["Works", "Studio", "Services"])} Invoice`,
    blocks: [
      pairs(["Issued", writer.date()], ...heading),
      {
        kind: "table",
        head: [
          writer.say("Service", "Item", "Work done"),
          writer.say("Qty", "Quantity", "Units"),
          writer.say("Unit price", "Price", "Rate"),
        ],
        rows,
        numeric: 2,
      },
      pairs(
        [writer.say("Deposit", "Deposit held", "Advance deposit"), deposit],
        [writer.say("Handling", "Handling rate", "Handling charge"), `${rate}%`],
      ),
    ],
    stamp: writer.stamp(),
  };
}

function statement(writer: Writer): Page {
  const { random } = writer;
  const entries = Array.from({ length: writer.rowCount(25) }, (_, index) => {
    const credit = random.chance(0.45);
    const name = random.pick(
      credit ? ["Deposit", "Salary", "Refund", "Interest"] : ["Rent", "Fee", "Card payment", "Withdrawal"],
    );
    return {
      credit,
      row: [String(index + 1).padStart(2, "0"), name, writer.money((credit ? 1 : -1) * writer.cents(300_000))],
    };
  });
  const amounts = (some: typeof entries) => some.map(({ row }) => row[2] ?? "");
  const credits = amounts(entries.filter(({ credit }) => credit));
  if (credits.length > 1) writer.askAbout("positive amount", credits);
  const changes = [
    "The sum of all the amounts, with their signs.",
    "The net change over all the entries.",
    "By how much the entries moved the balance.",
  ] as const;
  writer.ask("sum", "net_change", changes, { plan: "amounts", evidence: amounts(entries), formula: "sum" });
  const heading = [
    ...writer.optional("account_number", ["Account", "Account no.", "A/C"], writer.code()),
    ...writer.optional(
      "opening_balance",
      ["Opening balance", "Starting balance", "Brought forward"],
      writer.money(writer.cents(900_000)),
      0.8,
    ),
  ];
  return {
    title: `${random.pick(places)} ${random.pick(["Bank", "Savings", "Trust"])}`,
    blocks: [
      pairs(["Statement date", writer.date()], ...heading),
      {
        kind: "table",
        head: ["Day", writer.say("Details", "Entry", "Particulars"), writer.say("Amount", "Change", "Movement")],
        rows: entries.map(({ row }) => row),
        numeric: 1,
      },
    ],
  };
}

function utilityBill(writer: Writer): Page {
  const { random } = writer;
  const start = random.integer(1000, 90_000);
  const [previous, current, rate] = [
    String(start),
    String(start + random.integer(20, 900)),
    writer.money(random.integer(8, 95)),
  ];
  const uses = [
    "The current reading minus the previous one.",
    "The units used between the two readings.",
    "How many units the meter advanced.",
  ] as const;
  writer.ask("difference", "usage", uses, { plan: "readings", evidence: [previous, current], formula: "x2 - x1" });
  const charges = [
    "The units used times the price of a unit.",
    "What the units used cost.",
    "The price of the usage between the readings.",
  ] as const;
  writer.ask("product", "usage_charge", charges, {
    plan: "readings and price",
    evidence: [previous, current, rate],
    formula: "(x2 - x1) * x3",
  });

  const history = ["Jan", "Feb", "Mar", "Apr", "May", "Jun"]
    .slice(0, random.integer(3, 6))
    .map((month) => [month, writer.money(writer.cents(40_000))]);
  const bills = history.map((row) => row[1] ?? "");
  writer.askAbout("past bill", bills);
  const shares = [
    "The last past bill as a percentage of the first, to 1 place.",
    "What percentage of the first past bill the last is, to 1 place.",
    "The latest past bill, in percent of the earliest, to 1 place.",
  ] as const;
  writer.ask("percentage", "bill_ratio", shares, {
    plan: "first and last past bills",
    evidence: [bills[0] ?? "", bills.at(-1) ?? ""],
    formula: "round(x2 * 100 / x1, 1)",
  });
  return {
    title: `${random.pick(places)} ${random.pick(["Power", "Water", "Gas"])}`,
    blocks: [
      pairs(
        ["Billed", writer.date()],
        ...writer.optional("meter_number", ["Meter", "Meter no.", "Meter serial"], writer.code()),
      ),
      pairs(
        [writer.say("Previous reading", "Last reading", "Reading before"), previous],
        [writer.say("Current reading", "This reading", "Reading now"), current],
        [writer.say("Unit price", "Price a unit", "Tariff"), rate],
      ),
      { kind: "table", head: ["Month", writer.say("Past bill", "Billed", "Earlier bills")], rows: history, numeric: 1 },
    ],
    stamp: writer.stamp(),
  };
}

const questions = Object.entries({
  request: ["New", "Renewal", "Transfer", "Replacement"],
  contact: ["Email", "Post", "Phone", "Text"],
  extras: ["Parking", "Locker", "Meals", "Insurance", "Towels"],
  plan: ["Basic", "Standard", "Premium"],
  payment: ["Cash", "Card", "Cheque"],
});

function form(writer: Writer): Page {
  const { random } = writer;
  const [boxes, circles] = random.sample(questions, 2) as [[string, string[]], [string, string[]]];
  const [topic, options] = boxes;
  const drawn = random.sample(options, random.integer(1, options.length - 1));
  const ticked = options.filter((option) => drawn.includes(option));
  for (const option of [random.pick(ticked), random.pick(options.filter((each) => !ticked.includes(each)))]) {
    const answer = ticked.includes(option) ? "yes" : "no";
    const descriptions = [
      `Whether the box for ${option} is ticked.`,
      `Is ${option} ticked?`,
      `Say if ${option} has been selected.`,
    ] as const;
    const steps: Step[] = [{ op: "is_checked", args: [option], result: answer }];
    writer.ask("ticked box", `${option.toLowerCase()}_ticked`, descriptions, {
      plan: `the box for ${option}`,
      evidence: [option],
      steps,
      answer,
    });
  }
  const counts = [
    "The number of ticked boxes.",
    "Count the boxes that are ticked.",
    "How many of the boxes have been marked?",
  ] as const;
  writer.ask("count", "ticked_count", counts, { plan: "ticked boxes", evidence: ticked, formula: "count" });

  const chosen = random.pick(circles[1]);
  const choices = [
    `The ${circles[0]} that is circled.`,
    `Which ${circles[0]} has a ring around it.`,
    `The choice of ${circles[0]}, which is marked by a loop.`,
  ] as const;
  writer.ask("circled choice", circles[0], choices, { plan: "the circled choice", evidence: [chosen], answer: chosen });
  const titled = (word: string) => word.replace(/^./, (letter) => letter.toUpperCase());
  return {
    title: `${random.pick(places)} Club ${random.pick(["Application", "Form", "Request"])}`,
    blocks: [
      pairs(
        ["Date", writer.date()],
        ...writer.optional("member_number", ["Member", "Member no.", "Membership"], writer.code()),
      ),
      {
        kind: "boxes",
        question: `${titled(topic)} ${writer.say("(tick any)", "(check all that apply)", "- mark below")}`,
        options,
        ticked,
      },
      {
        kind: "circled",
        question: `${titled(circles[0])} ${writer.say("(circle one)", "(ring one)", "- choose one")}`,
        options: circles[1],
        chosen,
      },
    ],
    stamp: writer.stamp(),
  };
}

export const kinds = [receipt, receipt, invoice, statement, utilityBill, form];

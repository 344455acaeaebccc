/** The built-in example's short receipts and statements, which a small model learns in minutes. */
import { type Label, traceOf } from "../label.ts";
import type { Field, Trace } from "../trace.ts";
import { equal, numbersIn } from "../values.ts";
import type { Random } from "./random.ts";
import type { Page, Row } from "./simple-draw.ts";

export interface Document {
  page: Page;
  labels: ({ field: Field; synthetic: boolean } & Trace)[];
}

interface Draft {
  page: Page;
  labels: Label[];
}

const fieldsPerPage = 4;

const shops = ["Corner Cafe", "Green Grocer", "Harbour Deli", "Maple Bakery", "City Market", "Sunrise Diner"];
const goods = "Coffee Tea Bread Milk Soup Salad Rice Juice Cake Eggs Cheese Apples Pasta Honey Butter Jam".split(" ");
const banks = ["Northgate Bank", "River Savings", "Union Trust", "Oakfield Bank"];
const outgoings = ["Rent", "Fee", "Payment", "Withdrawal"];
const months = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

/** A receipt or a statement. No derived answer is printed on it, so none can be had by copying. */
export function inventSimple(random: Random): Document {
  const compose = random.pick([receipt, receipt, statement]);
  for (;;) {
    const { page, labels } = compose(random);
    const printed = numbersIn(page.sections.flat(2).join(" "));
    const fair = labels
      .map((label) => ({ field: label.field, synthetic: true, ...traceOf(label) }))
      .filter(({ steps, answer }) => steps.length === 0 || !printed.some((number) => equal(number, answer)));
    if (fair.length >= fieldsPerPage) return { page, labels: random.sample(fair, fieldsPerPage) };
  }
}

function receipt(random: Random): Draft {
  const withQuantities = random.pick([false, false, true]);
  const items = random.sample(goods, random.pick([2, 3, 3, 4, 4, 5])).map((name): Row => {
    const cents = random.pick([10 * random.integer(10, 99), 50 * random.integer(2, 39)]);
    return [withQuantities ? `${random.integer(1, 3)} x ${name}` : name, (cents / 100).toFixed(2)];
  });
  const amounts = items.map(([, amount]) => amount);
  const due = amounts.reduce((sum, amount) => sum + Number(amount), 0);
  const cash = (10 * (Math.floor(due / 10) + random.integer(1, 2))).toFixed(2);

  const date = `${random.integer(10, 28)} ${random.pick(months)} ${random.integer(2021, 2026)}`;
  const heading: Row = [date, `${random.pick(["No.", "Order", "Receipt"])} ${random.integer(100, 999)}`];
  const payment: Row = [random.pick(["Cash", "CASH", "Cash paid"]), cash];
  const lines = (formula: string, evidence = amounts) => ({ plan: "line amounts", evidence, formula });
  return {
    page: { title: random.pick(shops), sections: [[heading], items, [payment]] },
    labels: [
      ask("items_total", "The sum of all the line amounts.", lines("sum")),
      ask("amount_range", "The largest line amount minus the smallest.", lines("max - min")),
      ask("first_two_total", "The sum of the first two line amounts.", {
        ...lines("sum", amounts.slice(0, 2)),
        plan: "first two line amounts",
      }),
      ask("line_count", "The number of item lines.", lines("count")),
      ask("cash_paid", "The cash that was handed over.", { plan: "cash", evidence: [cash], formula: "first" }),
    ],
  };
}

function statement(random: Random): Draft {
  const month = random.pick(months);
  const names = [
    ...Array<string>(random.integer(2, 3)).fill("Deposit"),
    ...random.sample(outgoings, random.integer(1, 2)),
  ];
  const entries = random.sample(names, names.length).map((name, index) => ({
    name,
    date: `${10 + 4 * index + random.integer(0, 2)} ${month}`,
    amount: String(5 * random.integer(3, 99)),
  }));
  const amounts = entries.map(({ amount }) => amount);
  const deposits = entries.filter(({ name }) => name === "Deposit").map(({ amount }) => amount);
  const opening = String(10 * random.integer(100, 499));

  const heading: Row = ["Statement", `${month} ${random.integer(2021, 2026)}`];
  const balance: Row = [random.pick(["Opening balance", "Starting balance"]), opening];
  const rows = entries.map(({ name, date, amount }): Row => [`${date}   ${name}`, amount]);
  const ofDeposits = (formula: string) => ({ plan: "deposits", evidence: deposits, formula });
  return {
    page: { title: random.pick(banks), sections: [[heading], [balance], rows] },
    labels: [
      ask("deposits_total", "The sum of the deposits.", ofDeposits("sum")),
      ask("deposit_range", "The largest deposit minus the smallest.", ofDeposits("max - min")),
      ask("transaction_count", "The number of dated transactions.", {
        plan: "transactions",
        evidence: amounts,
        formula: "count",
      }),
      ask("opening_balance", "The balance at the start.", { plan: "balance", evidence: [opening], formula: "first" }),
    ],
  };
}

function ask(key: string, description: string, working: Pick<Label, "plan" | "evidence" | "formula">): Label {
  return { field: { key, description }, steps: [], ...working };
}

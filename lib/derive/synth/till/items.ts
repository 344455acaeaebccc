/** A till's item list: the goods, and the many ways in which tills lay out a row's name, quantity, price and amount. */
import type { Random } from "../random.ts";
import type { Cell, Line } from "./lines.ts";

const list = (text: string) => text.split(",");
const brands = list(
  "Aria,Bravo,Delta,Eco,Fresh,Gold,Happy,King,Lucky,Max,Nova,Pro,Royal,Star,Sun,Ultra,Zen,Mini,Hot,Iced",
);
const nouns = list(
  "Bread,Milk,Tea,Coffee,Rice,Noodle,Chicken,Fish Ball,Soup,Cake,Bun,Juice,Cola,Water,Egg,Sugar,Oil,Biscuit,Candy,Burger," +
    "Fries,Set Meal,Salad,Soap,Tissue,Shampoo,Tablet,Battery,Bulb,Cable,Tape,Glue,Paint,Brush,Screw,Pipe,Hose,Bolt,Socket," +
    "Pen,Paper,File,Book,Card,Box,Towel,Socks,Hanger,Bowl,Onion,Apple,Prawn,Tofu,Roll,Wrap,Copy,Service Kit,Filter",
);
const notes = list("Less sugar,No ice,Add egg,Large,Spicy,Dine in,Free gift,Sauce,Member price,Regular");
const sizes = list("G,KG,ML,L,CM,MM,S,PCS,OZ,W");

export interface Item {
  name: string;
  code: string;
  quantity: number;
  /** In cents. A row whose price is 0 is no line of the bill. */
  price: number;
}

export function digits(random: Random, count: number): string {
  return Array.from({ length: count }, () => random.integer(0, 9)).join("");
}

export function inventName(random: Random): string {
  const size = random.pick([
    `${random.integer(1, 20) * 25}${random.pick(sizes)}`,
    `${random.integer(1, 9)}.${digits(random, 1)}${random.pick(sizes)}`,
    `${random.integer(2, 36)}X${random.integer(2, 60)}`,
  ]);
  const words = [
    random.chance(0.7) && random.pick(brands),
    random.pick(nouns),
    random.chance(0.4) && random.pick(nouns),
    random.chance(0.4) && size,
  ];
  return words.filter(Boolean).join(" ");
}

/** Shops repeat prices and whole rows, which are the easiest to lose count of. */
export function inventItems(random: Random): Item[] {
  const count = random.pick([2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 5, 5, 5, 6, 6, 7, 7, 8, 9, 10]);
  const [most, step, codeLength] = [
    random.pick([500, 1200, 1200, 3000, 3000, 6000, 25_000]),
    random.pick([1, 5, 10, 10, 10, 50, 100]),
    random.pick([4, 6, 7, 13, 13]),
  ];
  const quantities = random.pick([[1], [1, 1, 1, 2], [1, 1, 2, 3, 4], [1, 2, 3, 5, 6, 10, 12]]);
  const taxed = random.pick([1, 1, 1, 1.06]);
  const items: Item[] = [];
  while (items.length < count) {
    const price = Math.round(taxed * step * random.integer(1, Math.ceil(most / random.pick([1, 1, 3]) / step)));
    const item = {
      name: inventName(random),
      code: digits(random, codeLength),
      quantity: random.pick(quantities),
      price: Math.max(10, price),
    };
    const previous = items.at(-1);
    items.push(
      previous && random.chance(0.1) ? { ...(random.chance(0.5) ? previous : item), price: previous.price } : item,
    );
  }
  if (random.chance(0.08))
    items.splice(-1, 1, {
      name: random.pick(["Plastic Bag", "Take Away", "Packing"]),
      code: digits(random, codeLength),
      quantity: 1,
      price: random.pick([20, 20, 30, 50]),
    });
  const free = () => ({ name: random.pick(notes), code: digits(random, codeLength), quantity: 1, price: 0 });
  return random.chance(0.15) ? items.flatMap((item) => (random.chance(0.35) ? [item, free()] : item)) : items;
}

export const money = (cents: number) => (cents / 100).toFixed(2);

/** No arrangement is in both splits. */
export const arrangements = {
  train: [
    "one line",
    "one line",
    "one line",
    "name first",
    "name first",
    "name first",
    "figures first",
    "price below",
    "price above",
  ],
  test: ["code first"],
} as const;

type Part = "index" | "code" | "quantity" | "price" | "net" | "discount";

/** One shop's way of printing its items. */
export class ItemPrinter {
  readonly #arrangement;
  readonly #figures: Part[];
  readonly #lead: Part | undefined;
  readonly #style;

  constructor(
    private readonly random: Random,
    /** In characters. */
    private readonly width: number,
    heldOut: boolean,
  ) {
    const arrangement = random.pick<(typeof arrangements)["train" | "test"][number]>(
      arrangements[heldOut ? "test" : "train"],
    );
    const short: Part[][] = [
      [],
      [],
      ["quantity"],
      ["price"],
      ["quantity", "price"],
      ["quantity", "price"],
      ["price", "quantity"],
    ];
    const long: Part[][] = [
      ["quantity", "price"],
      ["quantity", "price"],
      ["quantity", "price"],
      ["price", "quantity"],
      ["quantity", "price", "discount"],
      ["quantity", "net", "price"],
      ["price", "discount"],
      ["quantity"],
    ];
    this.#arrangement = arrangement;
    this.#figures = arrangement.startsWith("price") ? [] : random.pick(arrangement === "one line" ? short : long);
    const counted = this.#figures.includes("quantity") || arrangement.startsWith("price");
    this.#lead = counted ? random.pick([undefined, undefined, "index", "code"]) : "quantity";
    this.#style = {
      tax: random.pick(["", "", "", "SR", "SR", "ZRL", "S", "Z", "T", "*"]),
      taxGap: random.pick(["", " ", " "]),
      currency: random.pick(["", "", "", "", "", "", "RM", "RM ", "$"]),
      quantityPlaces: random.pick([0, 0, 0, 0, 2, 3]),
      pricePlaces: random.pick([2, 2, 2, 2, 2, 3, 4]),
      times: random.pick(["", "", "", " x", " X", "x", " @", " PC", " UNIT", " EA *"]),
      codeLine: random.chance(0.2),
      alwaysPrice: random.chance(0.4),
      blankZero: random.chance(0.4),
    };
  }

  /** Where the amounts end, in characters. */
  get edge(): number {
    const { tax, taxGap } = this.#style;
    return this.width - (tax && tax + taxGap).length;
  }

  head(): Line[] {
    const { random } = this;
    const names: Record<Part, string> = {
      index: "No",
      code: random.pick(["Code", "Item"]),
      quantity: "Qty",
      price: random.pick(["Price", "U.Price", "S/Price", "Unit", "U/P"]),
      net: "Excl.",
      discount: "Disc",
    };
    const title = `${this.#lead ? `${names[this.#lead]} ` : ""}${random.pick(["Description", "Item", "Desc", "Product"])}`;
    const amount = random.pick(["Amount", "Amount", "Total", "Amt", "Amt(RM)", "RM"]);
    const figures = this.#across(
      this.#figures.map((part) => names[part]),
      amount,
      false,
    );
    const name = { text: title.slice(0, 16), at: 0 };
    const lines =
      this.#figures.length > 1 && this.#arrangement !== "one line" ? [[name], figures] : [[name, ...figures]];
    return lines.map((cells) => ({ cells }));
  }

  row(item: Item, index: number): Line[] {
    const { quantityPlaces, pricePlaces, times, codeLine, alwaysPrice, blankZero, currency } = this.#style;
    const text: Record<Part, string> = {
      index: `${index + 1}.`,
      code: item.code.slice(-7),
      quantity: item.quantity.toFixed(this.#lead === "quantity" ? 0 : quantityPlaces),
      price: (item.price / 100).toFixed(pricePlaces),
      net: money(item.price / 1.06),
      discount: "0.00",
    };
    if (item.price === 0 && blankZero) return [{ cells: [{ text: `- ${item.name}`, at: 3 }] }];
    const spaced = this.#arrangement !== "one line" && this.#figures.length === 2 && this.#figures[0] === "quantity";
    const parts = this.#figures.map((part) => text[part] + (part === "quantity" && spaced ? times : ""));
    const figures = this.#across(parts, currency + money(item.quantity * item.price), true);
    const room = Math.floor((figures[0]?.at ?? 0) - (figures[0]?.text.length ?? 0) - 1);
    const name = `${this.#lead ? `${text[this.#lead]} ` : ""}${item.name}`;
    const left = (words: string, at = 0): Cell[] => (words.trim() ? [{ text: words.trim(), at }] : []);
    const beside = [[...left(name.slice(0, room)), ...figures], left(name.slice(room), 2)];
    const code = item.code.length <= room ? left(item.code) : [];
    const price =
      item.quantity > 1 || alwaysPrice ? left(`${text.quantity}${times || " @"} ${currency}${text.price}`, 4) : [];
    const codeBelow = codeLine ? left(item.code, 1) : [];
    const lines = {
      "one line": [...beside, codeBelow],
      "name first": [left(name), codeBelow, [...(this.#lead === "code" ? [] : code), ...figures]],
      "figures first": [[...code, ...figures], left(name, 1)],
      "price below": [...beside, codeBelow, price],
      "price above": [codeBelow, price, ...beside],
      "code first": [left(item.code), left(name, 1), figures],
    }[this.#arrangement];
    return lines.filter((cells) => cells.length > 0).map((cells) => ({ cells }));
  }

  /** Figures in columns that end at the amount, with its tax code after it. */
  #across(figures: string[], amount: string, taxed: boolean): Cell[] {
    const { tax, taxGap, currency, pricePlaces } = this.#style;
    const [last, each] = [8 + currency.length, 5 + pricePlaces];
    const cells = figures.map(
      (text, place): Cell => ({ text, at: this.edge - last - each * (figures.length - 1 - place), align: "right" }),
    );
    const code = taxed && tax ? [{ text: taxGap + tax, at: this.edge }] : [];
    return [...cells, { text: amount, at: this.edge, align: "right" }, ...code];
  }
}

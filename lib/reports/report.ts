/** A synthetic report's projects, branches and suppliers, and questions that each need two or three of their pages. */
import { notAnswerable } from "../agent/state.ts";
import type { Random } from "../derive/synth/random.ts";
import {
  capitalised,
  filled,
  type Kind,
  kinds,
  linkFrom,
  type Measure,
  measures,
  type Operation,
  type Property,
  type Wording,
} from "./languages.ts";

export interface Entity {
  kind: Kind;
  /** Such as `Branch Kalo`. */
  label: string;
  numbers: Partial<Record<Measure, number>>;
  link?: Entity;
}

export interface Puzzle {
  kind: string;
  question: string;
  answer: string | string[];
  /** Each is printed on its entity's page. */
  facts: [Entity, Property][];
}

/** An entity as a question refers to it: by its name, or through the links that lead to it. */
interface Subject {
  entity: Entity;
  phrase: string;
  facts: Puzzle["facts"];
}

const questionsEach = 8;

export function inventReport(random: Random, wording: Wording): { entities: Entity[]; puzzles: Puzzle[] } {
  const names = new Set<string>();
  const invent = (kind: Kind, link?: Entity): Entity => {
    const syllables = () =>
      Array.from(
        { length: random.integer(2, 3) },
        () => random.pick([..."bdfgklmnprstvz"]) + random.pick([..."aeiou"]),
      );
    let name = "";
    // No name starts another, or stemming could confuse them.
    while (!name || names.has(name.slice(0, 4))) name = syllables().join("") + random.pick([..."nrlk"]);
    names.add(name.slice(0, 4));
    const numbers = Object.entries(measures[kind]).map(([key, [low, high]]) => [key, random.integer(low, high)]);
    return { kind, label: `${wording.kinds[kind]} ${capitalised(name)}`, numbers: Object.fromEntries(numbers), link };
  };
  const entities: Entity[] = [];
  for (const kind of kinds.toReversed()) {
    const targets = entities.filter((each) => each.kind === linkFrom[kind]);
    for (let left = random.integer(3, 6); left > 0; left--)
      entities.push(invent(kind, targets.length > 0 ? random.pick(targets) : undefined));
  }

  const puzzles = new Map<string, Puzzle>();
  while (puzzles.size < questionsEach) {
    const puzzle = inventPuzzle(random, wording, entities, invent);
    if (puzzle) puzzles.set(puzzle.facts.map(([{ label }, property]) => label + property).join(), puzzle);
  }
  return { entities: random.sample(entities, entities.length), puzzles: [...puzzles.values()] };
}

/** Undefined where the draw makes no good question, as with a tie. */
function inventPuzzle(
  random: Random,
  wording: Wording,
  entities: Entity[],
  invent: (kind: Kind) => Entity,
): Puzzle | undefined {
  const subjectOf = (entity: Entity, hops: number): Subject => {
    let subject: Subject = { entity, phrase: entity.label, facts: [] };
    for (let left = hops; left > 0 && subject.entity.link; left--) {
      const { link } = subject.entity;
      const property = link.kind as Property;
      const phrase = filled(wording.of, { p: wording.properties[property], x: subject.phrase });
      subject = { entity: link, phrase, facts: [...subject.facts, [subject.entity, property]] };
    }
    return subject;
  };
  const pick = (kind: Kind) => random.pick(entities.filter((each) => each.kind === kind));
  const ask = (operation: Operation, measure: Measure, ...subjects: Subject[]) => {
    const [x, y] = subjects.map(({ phrase }) => phrase);
    const template = random.pick(wording.questions[operation]);
    return {
      question: capitalised(filled(template, { p: wording.properties[measure], x, y })),
      facts: subjects.flatMap(({ entity, facts }): Puzzle["facts"] => [...facts, [entity, measure]]),
    };
  };

  const kind = random.pick([
    "bridge",
    "bridge",
    "bridge",
    "chain",
    "sum",
    "sum",
    "difference",
    "larger",
    "absent",
  ] as const);
  const hops = { bridge: 1, chain: 2 }[kind as string] ?? 0;
  const first = subjectOf(pick(random.pick(kinds.slice(0, kinds.length - hops))), hops);
  const measure = random.pick(Object.keys(first.entity.numbers) as Measure[]);
  const valueIn = ({ entity }: Subject) => entity.numbers[measure] ?? 0;
  if (kind === "bridge" || kind === "chain")
    return { kind, ...ask("value", measure, first), answer: String(valueIn(first)) };

  const second = subjectOf((kind === "absent" ? invent : pick)(first.entity.kind), 0);
  const [a, b] = [valueIn(first), valueIn(second)];
  if (a === b) return undefined;
  const pair = random.sample([first, second], 2);
  if (kind === "absent") return { kind, ...ask("sum", measure, ...pair), answer: notAnswerable, facts: [] };
  if (kind === "sum") return { kind, ...ask(kind, measure, ...pair), answer: String(a + b) };
  const [high, low] = a > b ? [first, second] : [second, first];
  if (kind === "difference") return { kind, ...ask(kind, measure, high, low), answer: String(Math.abs(a - b)) };
  return { kind, ...ask(kind, measure, ...pair), answer: [high.phrase, nameIn(high.phrase)] };
}

export function nameIn(label: string): string {
  return label.slice(label.lastIndexOf(" ") + 1);
}

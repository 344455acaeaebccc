/** The commands and links in the manual and in each command's help. */
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { program } from "../../lib/cli/program.ts";

const pages = [
  "README.md",
  "CHANGELOG.md",
  ...readdirSync("docs")
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];
const textOf = (page) => readFileSync(page, "utf8");

function helpOf(command) {
  let help = "";
  command.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
  return help;
}

const helps = [program, ...program.commands].map(helpOf);
const commandsIn = (text) =>
  [
    ...text
      .replaceAll("\\\n", " ")
      .matchAll(/^ *(?:(?:npx )?dochop ([a-z]+ +(?=[^\n]*(--|\.pdf|runs\/)).*)|node (train)\.mjs(.*))$/gm),
  ].map(([, command, , train, rest]) => command ?? train + rest);
const blocksOf = (page) => textOf(page).match(/^```sh\n.*?^```/gms) ?? [];

test("every help ends with an example", () => {
  for (const help of helps) expect(commandsIn(help.split("Example:")[1])).toHaveLength(1);
});

test.each([...pages.flatMap(blocksOf), ...helps.map((help) => help.split("Example:")[1])].flatMap(commandsIn))(
  "dochop %s",
  (line) => {
    const [name, ...args] = execFileSync("sh", ["-c", `printf '%s\\n' ${line}`], { encoding: "utf8" })
      .trim()
      .split("\n");
    const command = program.commands.find((each) => each.name() === name);
    let given;
    command
      .exitOverride()
      .action(() => (given = command.opts()))
      .parse(args, { from: "user" });
    for (const option of command.options) {
      const [choices, value] = [/<(.*\|.*)>/.exec(option.flags)?.[1].split("|"), given[option.attributeName()]];
      if (choices && value) expect(choices).toContain(value);
    }
  },
);

test.each(pages)("the links of %s lead somewhere", (page) => {
  const anchorsOf = (file) =>
    [...textOf(file).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
      title
        .toLowerCase()
        .replace(/[^\w -]/g, "")
        .replaceAll(" ", "-"),
    );
  const broken = [...textOf(page).matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].filter(([, path, anchor]) => {
    const file = path ? join(dirname(page), path) : page;
    return !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

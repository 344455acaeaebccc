/** Says a training page and its fields in other words, so that a model learns what they mean. */
import type { Block, Page } from "./page.ts";
import type { Random } from "./random.ts";

// In each line, a phrase on the left may become any on either side. The test split's wordings are on neither.
const inDescriptions = `
The sum of all the > Total of the | The combined value of the | Work out the sum of the | Sum the | Tot up the
Add up every > Total every | Sum each | Add together each | Accumulate every
The number of | Count the > Tally the | The count of the | State the number of
The largest > The greatest | The maximum | The top | Take the biggest
minus the smallest > less the least | minus the minimum | with the cheapest taken off | reduced by the smallest
The range of the > The spread of the | Maximum minus minimum of the | The span of the
, as printed > , as shown | , copied exactly |  on this document | , if there is one |  that is stated
The word on the stamp | What the rubber stamp says > The stamp's wording | Which word the stamp shows | The status stamped here | Read the stamp
The sum of the line amounts for | What was spent on > The spending on | Total only the lines that are | How much went on
The quantity of > The number of units of | The amount ordered of
times its unit price > multiplied by its price | at its listed price, multiplied out
costs in all > costs altogether | is billed at, for its whole quantity | adds to the invoice
Each line, as | The rows, as > Every item, as | Copy the table, as | All the entries, written as
The handling fee: its percentage of the deposit | The deposit times the handling rate > The fee for handling the deposit | Apply the handling percentage to the deposit | What handling costs, given the deposit
with their signs > debits being negative | taking off the negative ones
The net change > The overall gain or loss | The net effect | The signed total
The current reading minus the previous one | The units used between the two readings > The consumption in this period | The difference of the meter readings | How much was consumed
The units used times the price of a unit | What the units used cost > The charge for the consumption | Consumption multiplied by the unit price | How much is owed for the units consumed
The last past bill as a percentage of the first | What percentage of the first past bill the last is > The final past bill over the first, as a percentage | The newest past bill relative to the oldest, in percent
Whether the box for > Tell whether the box for | Yes or no: the option | Check if
is ticked > is checked | is marked | has a tick | was chosen
ticked boxes | boxes that are ticked > checked options | boxes with a mark | choices ticked
that is circled > that was ringed | that is encircled | that was picked by circling
`;

const onPages = `
TOTAL | Total due > Total | Grand total | To pay | Balance due | Net total | AMOUNT DUE | Bill total
Receipt | Receipt no. > Receipt # | Ticket | Bill no. | Check no. | Txn no. | Docket | Sale ID
Tax | Service > VAT | GST | Sales tax | Service fee | Levy
Cash | Paid > Received | Payment | Cash given | Card
Date | Issued | Billed | Statement date > Dated | Printed on | Date of issue | Created | As of
Invoice no. | Number > Invoice # | Invoice ID | Inv. no. | No. | Document no. | Our ref.
Due | Due date > Payment due | Payable on | Deadline | Settle before | Due on
Deposit | Deposit held > Deposit paid | Security deposit | Down payment | Prepaid deposit
Handling | Handling rate > Handling fee | Admin rate | Fee for handling
Account | Account no. > Acct | Account # | Account ID | Acc. number | Customer account
Opening balance | Starting balance > Previous balance | Balance at start | Carried over | Initial balance | Balance b/f
Meter | Meter no. > Meter ID | Meter # | Device no. | Counter no.
Previous reading | Last reading > Old reading | Opening reading | Start of period | Prior read
Current reading | This reading > New reading | Closing reading | End of period | Present read
Unit price | Price a unit | Price | Each > Unit cost | Per unit | Cost each | Unit rate
Member | Member no. > Member ID | Card no. | Member # | Club no.
Item | Description | Details | Entry > Product | Name | Narrative | Line | What
Amount | Total | Change > Sum | Charge | Amt | Net
Qty | Quantity > Count | No. of | Pcs | How many
Past bill > Paid | Previous bills | History | Charged
`;

function thesaurus(table: string): Map<string, string[]> {
  const phrasesOf = (side = "") => side.split(" | ");
  return new Map(
    table
      .trim()
      .split("\n")
      .flatMap((line) => {
        const [left, right] = line.split(" > ");
        return phrasesOf(left).map(
          (phrase) => [phrase, [...phrasesOf(left), ...phrasesOf(right)]] as [string, string[]],
        );
      }),
  );
}

const [phrases, names] = [thesaurus(inDescriptions), thesaurus(onPages)];
const anyPhrase = new RegExp([...phrases.keys()].sort((a, b) => b.length - a.length).join("|"), "g");
const openings = ["Find the", "Give the", "Report the", "Tell me the", "I need the", "Extract the", "Look for the"];

export function rewordDescription(description: string, random: Random): string {
  const reworded = description.replace(anyPhrase, (phrase) => random.pick(phrases.get(phrase) ?? []));
  if (!reworded.startsWith("The ") || random.chance(0.4)) return reworded;
  return random.chance(0.3)
    ? reworded.replace(/^The(.*)\.$/, `${random.pick(["What is", "Can you find", "Which is"])} the$1?`)
    : reworded.replace("The", random.pick(openings));
}

/** Names and column heads change, and named values change places. No value changes. */
export function rewordPage(page: Page, random: Random): Page {
  const rename = (name: string) => random.pick(names.get(name) ?? [name]);
  const reword = (block: Block): Block => {
    if (block.kind === "table") return { ...block, head: block.head.map(rename) };
    if (block.kind !== "pairs")
      return { ...block, question: block.question.replace(/ \(.*/, (hint) => random.pick([hint, hint, ":", "?", ""])) };
    const rows = random.chance(0.25) ? random.sample(block.rows, block.rows.length) : block.rows;
    return { ...block, rows: rows.map(([name, value]): [string, string] => [rename(name), value]) };
  };
  return { ...page, blocks: page.blocks.map(reword) };
}

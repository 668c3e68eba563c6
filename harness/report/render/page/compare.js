// Comparing any two rows of a leaderboard. report/sections/explorer.py writes the data.

// A pair's tests are stored once, with the upper row first. A `sign` of -1 turns them round.
function comparedScore(heading, a, b, test, sign) {
  const cell = (...children) => element("td", "number", ...children);
  const shown = (value) => value.toFixed((a ?? b).digits);
  // Where the two cover different items, the test ends with their scores on the shared ones, and how many those are.
  const [difference, low, high, p, winner, ...shared] = test ?? [];
  const values = shared.length ? (sign > 0 ? [shared[0], shared[1]] : [shared[1], shared[0]]) : [a?.value, b?.value];
  const name = element("th", "", heading, shared.length ? element("small", "", `on ${shared[2]} shared items`) : "");
  const row = element("tr", "", name, ...values.map((value) => cell(value === undefined ? "–" : shown(value))));
  const finish = (gap, ...verdict) => (row.append(gap, element("td", "verdict", ...verdict)), row);
  if (!a || !b) return finish(cell("–"), "Only one of the two has this score.");
  if (test === null) return finish(cell("–"), "The two scores differ in their items or settings.");
  if (!test) return finish(cell("–"), "This page does not hold the test. The command below gives it.");

  const ends = sign > 0 ? [low, high] : [-high, -low];
  const span = element("small", "span", `[${ends.map(shown).join(", ")}]`);
  const better = `The ${sign * winner > 0 ? "first" : "second"} is significantly better.`;
  const gap = cell((sign * difference > 0 ? "+" : "") + shown(sign * difference), span);
  return finish(gap, winner ? better : "No significant difference.", element("small", "", p));
}

function comparison(i, j, data) {
  if (i === j) return [element("p", "", "Choose two different systems.")];
  const [first, second, tests] = [data.rows[i], data.rows[j], data.tests[i < j ? [i, j] : [j, i]]];
  const headings = ["Score", "First", "Second", "Gap", "Verdict"];
  const header = headings.map((name, at) => element("th", at && at < 4 ? "number" : "", name));
  const rows = data.headings.flatMap((heading, at) => {
    const [a, b] = [first.scores[at], second.scores[at]];
    return a || b ? [comparedScore(heading, a, b, tests?.[at], Math.sign(j - i))] : [];
  });
  const table = element("table", "", element("thead", "", element("tr", "", ...header)), element("tbody", "", ...rows));
  const caveats = [...first.notes, ...second.notes].map((text) => element("p", "", text));
  const note = element(
    "p",
    "source",
    "The gap is the first score minus the second. Its 95% interval and the verdict come from one paired t-test, which " +
      "is not corrected for many comparisons as the leaderboard's tests are. These figures are those of ",
    element("code", "", `harness compare ${first.id} ${second.id}`),
    ".",
  );
  return [element("div", "scroll", table), ...caveats, note];
}

for (const block of document.querySelectorAll(".compare")) {
  const data = JSON.parse(block.querySelector("script").textContent);
  const choices = [...block.querySelectorAll("select")];
  const show = () => {
    const [first, second] = choices.map((choice) => choice.selectedIndex);
    block.querySelector(".result").replaceChildren(...comparison(first, second, data));
  };
  choices.forEach((choice, at) => {
    choice.append(...data.rows.map((row) => element("option", "", row.name)));
    choice.selectedIndex = at;
    choice.addEventListener("change", show);
  });
  block.querySelector("button").addEventListener("click", show);
}

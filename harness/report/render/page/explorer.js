// The list of all items, and each item's answers. report/sections/explorer.py writes the data.

function startExplorer() {
  const byId = (id) => document.getElementById(id);
  const [search, boardChoice, systemChoice] = ["search", "board", "system"].map(byId);
  const [scoreChoice, orderChoice] = ["metric", "order"].map(byId);
  const boards = JSON.parse(byId("explorer-index").textContent);
  const LISTED_AT_FIRST = 500;
  const board = () => boards[boardChoice.selectedIndex];
  const score = () => board().scores[scoreChoice.selectedIndex];
  const figure = (value) => (value === null ? "–" : value.toFixed(1));
  const tenths = (value) => figure(value === null ? null : value / 10);

  // A board's answers can be many megabytes, so they are read only when one of its items is opened.
  function answersOfBoard() {
    board().answers ??= JSON.parse(byId(`explorer-answers-${boardChoice.selectedIndex}`).textContent);
    return board().answers;
  }

  const chosenRun = () => (systemChoice.selectedIndex ? Number(systemChoice.value) : null);

  // The chosen system's score on an item, or else the mean over the systems.
  function scoreOn(at) {
    if (chosenRun() === null) return score().means[at];
    const value = answersOfBoard().items[at].runs[chosenRun()][0][scoreChoice.selectedIndex];
    return value === null ? null : value / 10;
  }

  function answerLine(item, [position, count, matches, warning, raw], isAlone) {
    const [text, ...notes] = item.texts[position];
    const line = element("li", "", text || "(empty)", count > 1 ? ` (${count} times)` : "");
    const [value, reference] = matches[scoreChoice.selectedIndex] ?? [null, null];
    if (value !== null && !isAlone) line.append(" ", element("b", "", tenths(value)));
    if (reference !== null && text) notes.unshift(`Closest reference: ${item.references[reference]}`);
    line.append(...notes.map((note) => element("small", "", note)));
    if (warning) line.append(element("small", "warning", warning));
    if (raw) line.append(element("details", "raw", element("summary", "", "Raw reply"), element("pre", "", raw)));
    return line;
  }

  function itemView(at) {
    const { systems, items } = answersOfBoard();
    const item = items[at];
    const view = element("div", "answers", ...item.notes.map((note) => element("p", "", note)));
    if (item.references.length) {
      const references = [...new Set(item.references)];
      const list = element("ul", "", ...references.map((text) => element("li", "", text)));
      view.append(element("details", "", element("summary", "", `References (${references.length})`), list));
    }
    item.runs.forEach(([values, answers], run) => {
      if (run !== (chosenRun() ?? run)) return;
      const lines = answers.map((answer) => answerLine(item, answer, answers.length === 1));
      const value = score() ? element("b", "", tenths(values[scoreChoice.selectedIndex])) : element("b");
      const list = element("ul", "", ...(lines.length ? lines : [element("li", "", element("small", "", "No answer."))]));
      view.append(element("div", "card", element("h4", "", systems[run]), value, list));
    });
    return view;
  }

  function listLine(at, isOpen) {
    const figures = score() ? [scoreOn(at), score().spreads[at]].map(figure) : [`${board().distinct[at]}`];
    const name = element("span", "input", board().inputs[at]);
    const summary = element("summary", "", name, ...figures.map((text) => element("span", "number", text)));
    const line = element("details", "item", summary);
    const fill = () => line.open && line.children.length === 1 && line.append(itemView(at));
    line.addEventListener("toggle", fill);
    line.open = isOpen;
    fill();
    return line;
  }

  // Smaller keys come first, and an item that has no score comes last.
  function orderKey(at) {
    if (orderChoice.value === "alphabet") return 0;
    if (!score()) return -board().distinct[at];
    const isHardest = orderChoice.value === "hardest";
    const value = isHardest ? scoreOn(at) : score().spreads[at];
    return value === null ? Number.MAX_VALUE : isHardest && !score().lower_is_better ? value : -value;
  }

  const matching = (of, query) => [...of.inputs.keys()].filter((at) => plain(of.inputs[at]).includes(query));

  function otherBoards(query) {
    return boards.flatMap((other, at) => {
      const count = other === board() || !query ? 0 : matching(other, query).length;
      if (!count) return [];
      const link = element("button", "link", other.title);
      link.addEventListener("click", () => ((boardChoice.selectedIndex = at), chooseBoard()));
      return [` ${count} ${count === 1 ? "match is" : "matches are"} in `, link, "."];
    });
  }

  function show(most = LISTED_AT_FIRST) {
    const { inputs, noun, left_out: leftOut } = board();
    const query = plain(search.value);
    const isExact = (at) => plain(inputs[at]) === query;
    const found = matching(board(), query).sort(
      (a, b) => (query && isExact(b) - isExact(a)) || orderKey(a) - orderKey(b) || inputs[a].localeCompare(inputs[b]),
    );
    const all = `${inputs.length} ${inputs.length === 1 ? noun.replace(/s$/, "") : noun}`;
    byId("found").replaceChildren(
      query ? `${found.length} of ${all} ${found.length === 1 ? "matches" : "match"} here.` : `${all} ${inputs.length === 1 ? "is" : "are"} listed.`,
      leftOut ? ` ${leftOut} more do not fit on this page; the command harness export has them.` : "",
      ...otherBoards(query),
    );
    const first = chosenRun() === null ? "Mean" : "Score";
    byId("columns").textContent = score()
      ? `“${first}” is the ${chosenRun() === null ? "systems' mean" : "chosen system's"} ` +
        `${score().stand_in ? "value" : `${score().heading} score`}. “Disagreement” is the standard deviation over all ` +
        "systems, apart from baselines. Inside, the bold figures are the scores of a system and of its answers." +
        (score().stand_in ? ` ${score().stand_in}` : "")
      : "These answers have no score, so disagreement is the number of different answers.";
    const headings = score() ? [first, "Disagreement"] : ["Different answers"];
    const header = element("div", "header", element("span", "input"), ...headings.map((h) => element("span", "number", h)));
    const lines = found.slice(0, most).map((at) => listLine(at, found.length === 1 || isExact(at)));
    byId("hits").replaceChildren(...(found.length ? [header] : []), ...lines);
    if (found.length > most) {
      const more = element("button", "", `List all ${found.length}`);
      more.addEventListener("click", () => show(found.length));
      byId("hits").append(more);
    }
  }

  function chooseBoard() {
    const { scores, systems } = board();
    systemChoice.replaceChildren(new Option("All systems"), ...systems.map(([run, name]) => new Option(name, run)));
    scoreChoice.replaceChildren(...scores.map((each) => element("option", "", each.heading)));
    scoreChoice.parentNode.hidden = !scores.length;
    orderChoice.options[0].disabled = !scores.length;
    if (!scores.length && orderChoice.value === "hardest") orderChoice.value = "disagreement";
    show();
  }

  boardChoice.append(...boards.map((each) => element("option", "", each.title)));
  boardChoice.addEventListener("change", chooseBoard);
  for (const choice of [systemChoice, scoreChoice, orderChoice]) choice.addEventListener("change", () => show());
  search.addEventListener("input", () => show());
  chooseBoard();
}

if (document.getElementById("explorer")) startExplorer();

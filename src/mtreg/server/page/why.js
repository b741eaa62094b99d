// Why this prediction: a waterfall for each target that is shown.

import { posting } from "./api.js";
import { element, find, markCurrency, named, tell } from "./dom.js";
import { cellText, counted, signed } from "./format.js";
import { requireSound, whenChanged } from "./page.js";
import { shownTargets } from "./profiler.js";

const MOST_BARS = 8;

export function addWhy(page) {
  const section = find("#why");
  const why = page.addResult({
    when: "at rest",
    question() {
      const { row, known, rowFaults } = page.setting;
      requireSound(rowFaults);
      return { row, known };
    },
    ask: posting("page/why"),
  });
  const draw = whenChanged((answer) => {
    const figureOf = (target) => waterfall(page.model, target, why.asked.row, answer);
    find(".waterfalls", section).replaceChildren(
      ...(answer ? shownTargets(page).map(figureOf) : []),
    );
  });
  page.addView(() => {
    markCurrency(section, why);
    draw(why.answer, page.state.targetSearch, page.state.firstTarget);
    const waiting = why.isAwaited && !why.answer ? "Working it out…" : null;
    tell(find(".notice", section), why.obstacle ?? waiting ?? why.error);
  });
}

function waterfall(model, { name, amount }, row, answer) {
  const [base, predicted] = [answer.base[name], answer.prediction[name]];
  const ranked = Object.entries(answer.contributions[name]).sort(
    (a, b) => Math.abs(b[1]) - Math.abs(a[1]),
  );
  const count = ranked.length <= MOST_BARS ? ranked.length : MOST_BARS - 1;
  function labelOf(column) {
    const input = model.inputs.find((each) => each.name === column);
    if (!input) return [named(column)]; // a band of a spectrum
    const value = input.kind === "number" && !input.clock ? row[column] : input.text(row[column]);
    return [named(column), " ", element("span", { class: "note" }, named(cellText(value)))];
  }
  const steps = ranked.slice(0, count).map(([column, size]) => ({ label: labelOf(column), size }));
  if (count < ranked.length) {
    const size = ranked.slice(count).reduce((sum, [, each]) => sum + each, 0);
    steps.push({ label: [counted(ranked.length - count, "other input")], size });
  }
  if (answer.with_known) {
    steps.push({ label: ["Measured targets"], size: answer.with_known[name] - predicted });
  }

  const ends = [base];
  for (const step of steps) ends.push(ends.at(-1) + step.size);
  const [low, high] = [Math.min(...ends), Math.max(...ends)];

  function line(kind, label, from, to, text) {
    const mark = element("span");
    mark.style.left = `${(100 * (Math.min(from, to) - low)) / (high - low || 1)}%`;
    mark.style.width = `${(100 * Math.abs(to - from)) / (high - low || 1)}%`;
    const cells = [
      element("td", { class: "track" }, mark),
      element("td", { class: "number" }, text),
    ];
    return element("tr", { class: kind }, element("th", { scope: "row" }, ...label), ...cells);
  }

  const lines = [
    line("total", ["Average"], base, base, amount(base)),
    ...steps.map(({ label, size }, k) =>
      line(size < 0 ? "worse" : "better", label, ends[k], ends[k + 1], signed(amount(size))),
    ),
    line("total", ["This setting"], ends.at(-1), ends.at(-1), amount(ends.at(-1))),
  ];
  const caption = element("figcaption", {}, element("h3", {}, named(name)));
  return element("figure", {}, caption, element("table", {}, ...lines));
}

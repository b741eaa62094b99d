// Why this prediction: a waterfall for each target that is shown.

import { oneAtATime, post, whenSettled } from "./api.js";
import { element, find, named, tell } from "./dom.js";
import { cellText, counted, signed } from "./format.js";

const MOST_BARS = 8;

export function explainSetting(setting, profiler) {
  const section = find("#why");
  const waterfalls = find(".waterfalls", section);
  let explained = null; // the latest answer, with the row that it is about
  const isCurrent = () => explained?.key === JSON.stringify(setting.row);

  function draw() {
    section.ariaBusy = String(!isCurrent());
    if (!isCurrent()) return;
    const figures = profiler.cards.map((card) => {
      const sharpened = setting.measured.size ? profiler.predictions.get(card.name) : null;
      return waterfall(card, explained.answer, setting.values, sharpened ?? null);
    });
    waterfalls.replaceChildren(...figures);
  }

  const ask = oneAtATime(async () => {
    if (isCurrent()) return;
    const row = setting.row;
    try {
      explained = { key: JSON.stringify(row), answer: await post("page/why", { row }) };
      tell(find(".warning", section), null);
      draw();
    } catch (error) {
      tell(find(".warning", section), error.message);
      waterfalls.replaceChildren();
    }
  });

  const askSoon = whenSettled(400, ask);
  setting.addEventListener("change", () => (section.ariaBusy = String(!isCurrent())));
  profiler.addEventListener("draw", () => {
    draw();
    askSoon();
  });
}

/** `sharpened` is the prediction with the measured targets, if there are any. */
function waterfall({ name, format }, answer, values, sharpened) {
  const [base, predicted] = [answer.base[name], answer.prediction[name]];
  const ranked = Object.entries(answer.contributions[name]).sort(
    (a, b) => Math.abs(b[1]) - Math.abs(a[1]),
  );
  const count = ranked.length <= MOST_BARS ? ranked.length : MOST_BARS - 1;
  const valueOf = (input) => element("span", { class: "note" }, named(cellText(values.get(input))));
  const steps = ranked.slice(0, count).map(([input, size]) => ({
    label: [named(input), " ", values.has(input) ? valueOf(input) : ""], // a band has no value
    size,
  }));
  if (count < ranked.length) {
    const size = ranked.slice(count).reduce((sum, [, each]) => sum + each, 0);
    steps.push({ label: [counted(ranked.length - count, "other input")], size });
  }
  if (sharpened !== null) steps.push({ label: ["Measured targets"], size: sharpened - predicted });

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
    line("total", ["Average"], base, base, format(base)),
    ...steps.map(({ label, size }, k) =>
      line(size < 0 ? "worse" : "better", label, ends[k], ends[k + 1], signed(format(size))),
    ),
    line("total", ["This setting"], ends.at(-1), ends.at(-1), format(ends.at(-1))),
  ];
  const caption = element("figcaption", {}, element("h3", {}, named(name)));
  return element("figure", {}, caption, element("table", {}, ...lines));
}

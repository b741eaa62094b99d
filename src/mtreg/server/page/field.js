// A whole field as one curve with its band, for the present setting.

import { axisFor, Chart, tickLabels } from "./chart.js";
import { find, named } from "./dom.js";
import { whenChanged } from "./page.js";

export function addField(page, profile) {
  const [figure, chart] = [find("#field"), new Chart()];
  const ticks = find(".ticks", figure);
  const { first, last, low, high } = page.model.field;
  figure.hidden = false;
  find(".charts", figure).prepend(chart.node);
  find(".ends", figure).append(named(first), named(last));

  const draw = whenChanged((field) => {
    const { mean = [], lower = [], upper = [] } = field ?? {};
    const axis = axisFor([low, high, ...lower, ...upper]);
    const points = mean.map((value, k) => ({
      at: k / (mean.length - 1),
      mean: value,
      lower: lower[k] ?? null,
      upper: upper[k] ?? null,
    }));
    const description = `The predicted field, from ${first} to ${last}`;
    chart.draw({ axis, points, current: { at: null }, min: null, max: null, description });
    ticks.replaceChildren(...tickLabels(axis));
  });
  page.addView(() => draw(profile.obstacle ? null : profile.answer?.field));
}

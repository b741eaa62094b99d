// A table to upload, and to download again with predictions.

import { ask } from "./api.js";
import { element, find, onSubmit, warning } from "./dom.js";
import { counted } from "./format.js";
import { loadButton, predictedNames, resultTable } from "./results.js";

export function offerUpload(setting) {
  const { model } = setting;
  const section = find("#table");
  const form = find("form", section);
  let download = null;

  find("#use-known-choice").hidden = !model.can.distribution;
  find("#file").addEventListener("change", () => form.requestSubmit());

  onSubmit(section, "Predicting…", async () => {
    const [file] = find("#file").files;
    const most = model.limits.body_bytes;
    if (file.size > most) {
      throw new Error(
        `${file.name} is over ${most / 2 ** 20} MB, which is the limit here. Use “mtreg predict” for it.`,
      );
    }
    const options = {
      name: file.name,
      reading: Object.fromEntries([...new FormData(form)].filter(([, value]) => value !== "")),
      coverage: model.can.intervals ? setting.coverage : null,
      spec: setting.spec,
      flag: model.can.explain,
      use_known: find("#use-known").checked,
    };
    const query = new URLSearchParams({ options: JSON.stringify(options) });
    const answer = await ask(`page/table?${query}`, { method: "POST", body: await bytesOf(file) });

    if (download) URL.revokeObjectURL(download);
    download = URL.createObjectURL(new Blob([answer.csv], { type: "text/csv" }));
    const name = `${file.name.replace(/\.[^.]*$/, "")}-predicted.csv`;
    const link = element("a", { href: download, download: name, class: "button" }, "Download CSV");
    const isPart = answer.first_rows.length < answer.n_rows;
    const summary = `Predicted ${counted(answer.n_rows, "row")}.${isPart ? " These are the first." : ""}`;
    const predicted = predictedNames(model);
    const others = answer.columns.filter((column) => !predicted.has(column));
    const load = (place) => loadButton(setting, answer.settings[place], `row ${place + 1}`);
    return [
      ...answer.warnings.map(warning),
      element("div", { class: "toolbar" }, link, element("span", { class: "note" }, summary)),
      ...resultTable("Predictions", model, answer.first_rows, others, load),
    ];
  });
}

async function bytesOf(file) {
  try {
    return await file.arrayBuffer();
  } catch {
    throw new Error(`${file.name} has changed or moved since you chose it. Choose it again.`);
  }
}

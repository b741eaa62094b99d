// A table to upload, and to download again with predictions that follow the limits above.

import { ask } from "./api.js";
import { element, find, markCurrency, tell, warning } from "./dom.js";
import { counted } from "./format.js";
import { requireSound, Unanswerable, whenChanged } from "./page.js";
import { loadButton, rowList } from "./row-list.js";

export function addUpload(page) {
  const section = find("#table");
  const table = page.addResult({
    when: "at rest",
    question: () => question(page),
    ask({ choice, ...options }, signal) {
      const query = new URLSearchParams({ options: JSON.stringify(options) });
      return ask(`page/table?${query}`, { method: "POST", body: page.state.file.bytes, signal });
    },
  });
  addControls(page, find("form", section));

  const link = find("#download");
  const drawList = whenChanged((answer, error) => {
    const parts = error ? [warning(error)] : [];
    if (answer) {
      const isPart = answer.rows.length < answer.n_rows;
      const summary = `Predicted ${counted(answer.n_rows, "row")}.`;
      const load = (row, number) => loadButton(page, row, `row ${number}`);
      parts.push(
        ...answer.warnings.map(warning),
        element("p", { class: "note" }, summary, isPart ? " These are the first." : ""),
        ...rowList("Predictions", page.model, table.asked.coverage, answer, load),
      );
      URL.revokeObjectURL(link.href);
      // Without the byte order mark, Excel would take the file for the system's code page.
      const mark = /[^\x00-\x7f]/.test(answer.csv) ? "\ufeff" : "";
      link.href = URL.createObjectURL(new Blob([mark, answer.csv], { type: "text/csv" }));
      link.download = `${table.asked.name.replace(/\.[^.]*$/, "")}-predicted.csv`;
    }
    find(".result", section).replaceChildren(...parts);
  });
  page.addView(() => {
    const { file } = page.state;
    // Another file's rows go at once. Those of this file stay, dimmed, until the new figures come.
    const answer = table.asked?.choice === file?.choice ? table.answer : null;
    markCurrency(section, table);
    drawList(answer, table.isCurrent ? table.error : null);
    link.hidden = !(answer && table.isCurrent);
    tell(find("#file-name"), file?.name);
    tell(find(".notice", section), table.isAwaited ? "Predicting…" : table.obstacle);
  });
}

function question({ model, state, setting }) {
  if (!state.file) return null;
  if (state.file.fault) throw new Unanswerable(state.file.fault);
  requireSound(setting.specFaults);
  return {
    choice: state.file.choice,
    name: state.file.name,
    reading: state.reading,
    coverage: model.can.intervals ? state.coverage : null,
    spec: setting.spec,
    flag: model.can.explain,
    use_known: state.useKnown,
  };
}

function addControls(page, form) {
  const [chooser, useKnown] = [find("#file"), find("#use-known")];
  find("#use-known-choice").hidden = !page.model.can.distribution;
  form.addEventListener("submit", (event) => event.preventDefault());
  useKnown.addEventListener("input", () => page.update({ useKnown: useKnown.checked }));
  find("#reading").addEventListener("input", () => {
    const given = [...new FormData(form)].filter(([, value]) => value !== "");
    page.update({ reading: Object.fromEntries(given) });
  });

  let latestChoice = 0;
  chooser.addEventListener("change", async () => {
    const [file] = chooser.files;
    if (!file) return;
    const choice = ++latestChoice;
    chooser.value = ""; // or choosing the same file again, after editing it, would be no change
    const contents = await contentsOf(file, page.model.limits.body_bytes);
    if (choice === latestChoice) page.update({ file: { choice, name: file.name, ...contents } });
  });
}

/** Read a file as {bytes}, or give the {fault} that prevents it. */
async function contentsOf(file, mostBytes) {
  if (file.size > mostBytes) {
    const limit = `${mostBytes / 2 ** 20} MB, which is the limit here`;
    return { fault: `${file.name} is over ${limit}. Use “mtreg predict” for it.` };
  }
  return file.arrayBuffer().then(
    (bytes) => ({ bytes }),
    () => ({ fault: `${file.name} cannot be read. Choose it again.` }),
  );
}

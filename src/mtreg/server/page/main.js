// The what-if page: it asks what the model is, and puts the parts together.
// page.js explains the loop that all the parts follow.

import { followAddress, jumpTo, writeAddress } from "./address.js";
import { ask } from "./api.js";
import { element, fill, find, goTo, tell } from "./dom.js";
import { counted } from "./format.js";
import { inputFrom } from "./inputs.js";
import { Page } from "./page.js";
import { addProfiler } from "./profiler.js";
import { initialSetting } from "./state.js";
import { addSuggestions } from "./suggest.js";
import { targetFrom } from "./targets.js";
import { addUpload } from "./upload.js";
import { addWhy } from "./why.js";

const MILLISECONDS_BETWEEN_CHECKS = 5000;

function introduce(model) {
  document.title = `${model.name} · what if`;
  find("#title").textContent = model.name;
  find("#version").textContent = model.version;
  const facts = [
    model.method && `Model ${model.method}`,
    model.rows && counted(model.rows, "row"),
    counted(model.inputs.length, "input"),
    (model.field ? "A field of " : "") + counted(model.targetCount, "target"),
  ];
  find("#facts").append(...facts.filter(Boolean).map((fact) => element("span", {}, fact)));

  const { intervals, distribution, explain, suggest } = model.can;
  const lacking = [
    !explain && "ranges, curves and explanations",
    !distribution && (intervals ? "chances" : "intervals and chances"),
    !suggest && "suggestions",
  ].filter(Boolean);
  const remedy = "Fit it again with “mtreg fit” to get them.";
  tell(
    find("#refit"),
    lacking.length ? `This model file gives no ${lacking.join("; no ")}. ${remedy}` : null,
  );
  find("#coverage-choice").hidden = !intervals;
  find("#legend").hidden = !explain;
  find("#profiler").classList.toggle("without-curves", !explain);
  for (const [id, isOffered] of [
    ["#why", explain],
    ["#suggest", suggest],
  ]) {
    find(id).hidden = find(`nav a[href="${id}"]`).hidden = !isOffered;
  }
}

function addToolbar(page) {
  const coverage = find("#coverage");
  coverage.addEventListener("input", () => page.update({ coverage: Number(coverage.value) }));
  page.addView(() => fill(coverage, String(page.state.coverage)));
  find("#reset").addEventListener("click", () => jumpTo(page, initialSetting(page.model)));

  const share = find("#share");
  share.hidden = !navigator.clipboard; // only offered to a secure or local address
  share.addEventListener("click", async () => {
    writeAddress(page);
    share.textContent = await navigator.clipboard.writeText(location.href).then(
      () => "Copied",
      () => "Copy it from the address bar",
    );
    setTimeout(() => (share.textContent = "Copy link"), 2000);
  });

  // The address holds the setting, so a link to a section moves there by itself.
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      goTo(find(link.hash));
    });
  }
}

/** Notice when the server takes up a new model file, as it does after `mtreg update`. */
function watchModel(page, firstRevision) {
  async function check() {
    if (document.hidden) return;
    const answer = await ask("page/revision").catch(() => null); // the next question will say so
    if (answer && answer.revision !== (page.state.replacedBy ?? firstRevision)) {
      page.update({ replacedBy: answer.revision });
    }
  }
  setInterval(check, MILLISECONDS_BETWEEN_CHECKS);
  document.addEventListener("visibilitychange", check);
  page.addView(() => (find("#replaced").hidden = page.state.replacedBy === null));
}

try {
  const { revision } = await ask("page/revision");
  const described = await ask("model");
  const model = {
    ...described,
    targetCount: described.targets.length,
    inputs: described.inputs.map(inputFrom),
    targets: (described.field?.summaries ?? described.targets).map(targetFrom),
  };
  introduce(model);
  const page = new Page(model);
  addToolbar(page);
  addProfiler(page);
  if (model.can.explain) addWhy(page);
  if (model.can.suggest) addSuggestions(page);
  addUpload(page);
  watchModel(page, revision);
  find("main").hidden = false;
  followAddress(page); // the first update, so that nothing is asked about any other setting
} catch (error) {
  tell(find("#fault"), error.message);
}

// The what-if page: it asks what the model is, and puts the parts together.

import { ask, whenSettled } from "./api.js";
import { element, find, goTo, tell } from "./dom.js";
import { counted } from "./format.js";
import { Profiler } from "./profiler.js";
import { Setting } from "./setting.js";
import { offerSuggestions } from "./suggest.js";
import { offerUpload } from "./upload.js";
import { explainSetting } from "./why.js";

function introduce(model) {
  document.title = `${model.name} · what if`;
  find("#title").textContent = model.name;
  find("#version").textContent = model.version;
  const facts = [
    model.method && `Model ${model.method}`,
    model.rows && counted(model.rows, "row"),
    counted(model.inputs.length, "input"),
    counted(model.targets.length, "target"),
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

function keepInAddress(setting) {
  const write = () => history.replaceState(null, "", setting.toAddress());
  const read = (address) => tell(find("#fault"), setting.fromAddress(new URL(address).hash));
  read(location.href);
  // By the time of the event, a late `write` may have put the old setting back into `location`.
  addEventListener("hashchange", (event) => read(event.newURL));
  // Browsers refuse to change the address at the pace of a drag.
  setting.addEventListener("change", whenSettled(150, write));

  // The address is taken, so a link to a section moves there by itself.
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      goTo(find(link.hash));
    });
  }
  const share = find("#share");
  share.hidden = !navigator.clipboard; // only offered to a secure or local address
  share.addEventListener("click", async () => {
    write();
    const copying = navigator.clipboard.writeText(location.href);
    share.textContent = await copying.then(
      () => "Copied",
      () => "Copy it from the address bar",
    );
    setTimeout(() => (share.textContent = "Copy link"), 2000);
  });
}

function connectToolbar(setting) {
  const coverage = find("#coverage");
  setting.addEventListener("load", () => (coverage.value = setting.coverage));
  coverage.addEventListener("change", () => {
    setting.coverage = Number(coverage.value);
    setting.changed();
  });
  find("#reset").addEventListener("click", () => tell(find("#fault"), setting.fromAddress("")));
}

try {
  const model = await ask("model");
  const setting = new Setting(model);
  introduce(model);
  find("main").hidden = false;
  const profiler = new Profiler(setting);
  connectToolbar(setting);
  if (model.can.explain) explainSetting(setting, profiler);
  if (model.can.suggest) offerSuggestions(setting);
  offerUpload(setting);
  keepInAddress(setting);
} catch (error) {
  tell(find("#fault"), error.message);
}

// Asks the run how it stands, and passes on what its watcher does.

import { showUsage } from "./chart.js";
import { $, addLines, buildGrid, showHeader, showLocks, showMembers, showParams, showScore } from "./parts.js";

const PERIOD_MS = 1000;
const LINES = 300;

// The token comes after the link's `#`. It is kept for this tab alone, and taken out of the address bar.
function takeToken() {
  if (!/^#[0-9a-f]{32}$/.test(location.hash)) return false;
  sessionStorage.token = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  return true;
}
takeToken();
onhashchange = () => takeToken() && location.reload();

async function api(path, body) {
  const response = await fetch(`api/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${sessionStorage.token}` },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(40_000),
  });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

let run, files, cells, chosen, refreshNow;
// Replaced when the filter changes, which makes a late answer to the old one harmless.
let log = { from: 0 };

async function readLog() {
  const own = log;
  const query = new URLSearchParams({ from: own.from, last: LINES, level: $("#level").value, ...(own.member && { member: own.member }) });
  if (own.busy) return;
  own.busy = true;
  try {
    const { lines, next } = await api(`logs?${query}`);
    own.from = next;
    if (own === log) addLines(lines, LINES);
  } catch (error) {
    if (own === log) $("#no-lines").textContent = error.status ? error.message : "";
  }
  own.busy = false;
}

$("#level").onchange = $("#member").onchange = () => {
  log = { from: 0, member: $("#member").value.trim() };
  $("#log tbody").replaceChildren();
  readLog();
};

function choose(name) {
  chosen = name === chosen ? undefined : name;
  showMembers(run, cells, chosen);
}

async function setParam(input) {
  const note = $("#params p");
  try {
    await api("set", { name: input.name, value: input.value });
    Object.assign(note, { className: "faint", textContent: `${input.name} is now ${input.value}.` });
    input.blur();
  } catch (error) {
    Object.assign(note, { className: "bad", textContent: error.message });
  }
}

const steer = (verb, body = {}) => api(verb, body).then(() => refreshNow?.(), (error) => alert(error.message));
$("#hold").onclick = () => steer(run.held ? "release" : "hold");
$("#stop").onclick = () => confirm(`Stop ${run.score}? Its results so far are kept.`) && steer("stop");
$("#drop").onclick = () => confirm(`Take ${chosen} out of this test?`) && steer("drop", { member: chosen });

async function refresh() {
  files ??= await api("score");
  run = await api("status");
  cells ??= buildGrid(run.members, choose);
  $("#run").hidden = false;
  showHeader(run);
  showMembers(run, cells, chosen);
  showScore(run, files);
  showParams(run, setParam);
  showLocks(run);
  await Promise.all([api("utilization").then(showUsage), readLog()]);
}

function showTrouble(text) {
  Object.assign($("#trouble"), { textContent: text, hidden: !text });
  document.body.classList.toggle("stale", Boolean(text));
}

while (!run?.verdict) {
  try {
    await refresh();
    showTrouble("");
  } catch (error) {
    if (error.status === 401) {
      showTrouble("This page needs the run's token. Open the link that “downbeat ctl link” prints.");
      break;
    }
    if (!run?.verdict) showTrouble("The run does not answer: it has ended, or the connection is down. Trying again.");
  }
  await new Promise((wake) => setTimeout((refreshNow = wake), PERIOD_MS));
}

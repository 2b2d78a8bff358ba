// Draws each part of the page from the run's status. The run's text only ever becomes text nodes.

const STATES = ["running", "blocked", "idle", "silent", "dropped"];
const STATUSES = 4;
const LOCKS = 200;

export const $ = (selector) => document.querySelector(selector);

export function element(name, className = "", ...children) {
  const made = Object.assign(document.createElement(name), { className });
  made.append(...children);
  return made;
}

export function clock(nanos, millis = false) {
  const [total, pad] = [Math.floor(nanos / 1e6), (n, width) => String(Math.floor(n)).padStart(width, "0")];
  const text = `${Math.floor(total / 3.6e6)}:${pad((total / 6e4) % 60, 2)}:${pad((total / 1e3) % 60, 2)}`;
  return millis ? `${text}.${pad(total % 1e3, 3)}` : text;
}

// Leaves alone what has not changed, so that it can be selected.
function say(selector, text) {
  if ($(selector).textContent !== text) $(selector).textContent = text;
}

const someOf = (names, most) => names.slice(0, most).join(", ") + (names.length > most ? ` and ${names.length - most} more` : "");
const row = (...cells) => element("tr", "", ...cells.map(([className, content]) => element("td", className, content)));

export function showHeader(run) {
  const state = run.verdict ?? (!run.held ? "running" : run.steps.length ? "holding" : "held");
  document.title = `${run.score} (${state}) · Downbeat`;
  say("#name", run.score);
  say("#state", state);
  $("#state").className = `badge ${state}`;
  const mode = { simulated: "Dry run", real: "Real run", mixed: "Partly simulated run" }[run.mode];
  say("#about", `${mode} on ${run.lab} · ${run.verdict ? `its report is ${run.folder}/report.html` : run.folder}`);
  say("#time", clock(run.time_ns));
  say("#done", `${run.steps_done.toLocaleString("en")} step${run.steps_done === 1 ? "" : "s"} done`);
  say("#test", run.test);
  say("#alive", `${run.members.filter(({ state }) => state !== "dropped").length} of ${run.members.length} members`);
  say("#hold", run.held ? "Release" : "Hold");
  $("#controls").hidden = Boolean(run.verdict);

  const [step, ...others] = run.steps;
  const done = step ? step.members - step.waiting_for.length : 0;
  Object.assign($("#step-done"), { max: step?.members || 1, value: done });
  if (!step) {
    say("#step-place", "Step");
    say("#step-count", run.verdict ? "Ended" : run.held ? "Held" : "Between steps");
    return say("#waiting", run.held && !run.verdict ? "No step starts until the run is released" : "Waiting for no member");
  }
  const elapsed = run.time_ns - step.start_ns;
  say("#step-place", `Step at line ${step.line}${others.length ? `, beside ${others.length} more` : ""}: ${step.label}`);
  say("#step-count", `${done} of ${step.members} done after ${elapsed < 6e10 ? `${(elapsed / 1e9).toFixed(1)} s` : clock(elapsed)}`);
  say("#waiting", `Waiting for ${someOf(step.waiting_for, 4)}`);
}

// The members of one large table are a block of numbers, and the rest go by name.
export function buildGrid(members, choose) {
  const tableOf = ({ name }) => name.match(/^(.*)-\d{3,}$/)?.[1] ?? "";
  const cells = new Map();
  const cell = (member, text, className) => {
    const button = element("button", className, text);
    button.onclick = () => choose(member.name);
    cells.set(member.name, button);
    return button;
  };
  const tables = [...Map.groupBy(members, tableOf)].filter(([table, own]) => table && own.length > 8);
  const blocks = tables.flatMap(([table, own]) => [
    element("h3", "", `${table} × ${own.length}`),
    ...own.map((member) => cell(member, String(+member.name.slice(table.length + 1)), "numbered")),
  ]);
  const named = members.filter(({ name }) => !cells.has(name)).map((member) => cell(member, member.name, ""));
  $("#grid").replaceChildren(...named, ...blocks);
  return cells;
}

export function showMembers(run, cells, chosen) {
  const describe = ({ name, state, status }) => `${name}: ${state}${status ? ` · ${status}` : ""}`;
  for (const member of run.members) {
    const [cell, title] = [cells.get(member.name), describe(member)];
    if (cell.title !== title) Object.assign(cell, { title, ariaLabel: title }).dataset.state = member.state;
    cell.ariaPressed = member.name === chosen;
  }
  const entry = (state) => {
    const [count, swatch] = [run.members.filter((member) => member.state === state).length, element("i")];
    swatch.dataset.state = state;
    return element("span", count ? "" : "none", swatch, element("b", "", count), ` ${state}`);
  };
  $("#legend").replaceChildren(...STATES.map(entry));

  const member = run.members.find(({ name }) => name === chosen);
  say("#chosen-text", member ? describe(member) : "Choose a member to see its status, or to drop it.");
  $("#chosen-text").className = member ? "" : "faint";
  $("#drop").hidden = !member || member.state === "dropped" || Boolean(run.verdict);

  const statuses = [...Map.groupBy(run.members.filter(({ status }) => status), ({ status }) => status)];
  const isOut = (own) => own[0].state === "dropped";
  statuses.sort(([, a], [, b]) => isOut(b) - isOut(a) || b.length - a.length);
  const rows = statuses.slice(0, STATUSES).map(([status, own]) =>
    row(["tight faint", someOf(own.map(({ name }) => name), 1)], [isOut(own) ? "text bad" : "text", status.slice(0, 200)]),
  );
  if (statuses.length > STATUSES) rows.push(row(["tight faint", `${statuses.length - STATUSES} more statuses`], ["", ""]));
  $("#statuses tbody").replaceChildren(...rows);
}

let marked = "";

// Marks the steps under way, or else the one that ended last.
export function showScore(run, files) {
  const places = run.steps.length ? run.steps.map(({ file, line }) => [file, line]) : run.last_step ? [run.last_step] : [];
  const mark = run.steps.length ? "current" : "last";
  if (marked === (marked = JSON.stringify([mark, places]))) return;
  const file = files.find(({ name }) => name === places[0]?.[0]) ?? files[0];
  const list = $("#lines");
  if ($("#file").textContent !== file.name) {
    say("#file", file.name);
    list.replaceChildren();
    for (const text of file.text.trimEnd().split(/\r?\n/)) list.append(element("li", /^\s*\/\//.test(text) ? "comment" : "", text));
  }
  list.querySelectorAll(".current, .last").forEach((line) => line.classList.remove("current", "last"));
  const lines = places.filter(([name]) => name === file.name).map(([, line]) => list.children[line - 1]);
  lines.forEach((line) => line?.classList.add(mark));
  const top = lines[0]?.offsetTop;
  const inView = top >= list.scrollTop && top + 60 <= list.scrollTop + list.clientHeight;
  if (lines[0] && !inView && !list.matches(":hover")) list.scrollTop = top - list.clientHeight / 3;
}

export function showParams({ parameters, verdict }, set) {
  const body = $("#params tbody");
  Object.entries(parameters).forEach(([name, value], at) => {
    if (!body.rows[at]) {
      const input = Object.assign(element("input"), { name, ariaLabel: name });
      input.onkeydown = ({ key }) => key === "Enter" && set(input);
      body.append(row(["tight", name], ["", input]));
    }
    const input = body.rows[at].querySelector("input");
    if (input !== document.activeElement) input.value = value;
    input.disabled = Boolean(verdict);
  });
  if (!body.rows.length) say("#params p", "The score has none.");
}

export function showLocks({ resources, queues }) {
  const wanted = resources.toSorted((a, b) => b.waiting.length - a.waiting.length || b.holders.length - a.holders.length);
  const rows = wanted.slice(0, LOCKS).map(({ name, machine, size, holders, waiting }) => {
    const who = someOf(holders.map(({ member, item }) => (item ? `${member} (${item})` : member)), 3);
    return row(
      ["tight", machine ? `${name} on ${machine}` : name],
      ["tight faint", `${holders.length} of ${size} held`],
      ["text", who],
      ["n", waiting.length ? `${waiting.length} waiting` : ""],
    );
  });
  const filled = Object.entries(queues).filter(([, length]) => length).slice(0, LOCKS);
  rows.push(...filled.map(([name, length]) => row(["tight", name], ["tight faint", `${length} queued`], ["", ""], ["", ""])));
  $("#locks tbody").replaceChildren(...(rows.length ? rows : [row(["faint", "Nothing is held or queued."])]));
}

// The latest line is at the top.
export function addLines(lines, most) {
  const body = $("#log tbody");
  for (const { time_ns, component, kind, level, message } of lines) {
    const text = kind === "log" ? message : `${kind}: ${message}`;
    const badge = element("span", `badge ${level}`, level);
    body.prepend(row(["tight faint", clock(time_ns, true)], ["tight", badge], ["tight", component], ["text", text]));
  }
  while (body.rows.length > most) body.lastChild.remove();
  say("#no-lines", body.rows.length ? "" : "No lines yet.");
}

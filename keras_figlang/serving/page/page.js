// Users' text reaches the page through textContent and append alone, so it is never markup.
const byId = (id) => document.getElementById(id);
let latest = 0;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function say(text, className = "") {
  Object.assign(byId("status"), { textContent: text, className });
}

async function call(path, body) {
  const key = byId("key").value.trim();
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: key ? { Authorization: `Bearer ${key}` } : {},
    body: body && JSON.stringify(body),
  });
  if (response.status === 401) {
    byId("key-field").hidden = false;
    byId("key").focus();
    throw new Error(key ? "That API key is wrong." : "This server needs its API key.");
  }
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

async function model() {
  const [found] = (await call("v1/models")).models;
  byId("name").textContent = document.title = found.name;
  return found;
}

function probability([label, value]) {
  const bar = Object.assign(document.createElement("progress"), { value, ariaHidden: "true" });
  const percent = element("span", "", `${(100 * value).toFixed(1)}%`);
  return element("div", "probability", element("span", "", label), bar, percent);
}

function effects(title, className, list, largest) {
  const marks = list.map(({ text, effect }) => {
    const signed = `${effect < 0 ? "−" : "+"}${Math.abs(effect).toFixed(2)}`;
    const mark = element("span", "effect", element("bdi", "", text), element("small", "", signed));
    const colour = effect > 0 ? "230 120 0" : "0 114 178";
    mark.style.background = `rgb(${colour} / ${0.05 + (0.45 * Math.abs(effect)) / largest})`;
    return mark;
  });
  return list.length ? [element("h3", "", title), element("div", className, ...marks)] : [];
}

function section([head, { prediction, label, words, turns }]) {
  const answer = prediction.labels
    ? prediction.labels.join(", ") || "No labels"
    : (prediction.label ?? prediction.score.toFixed(2));
  const likeliest = Object.entries(prediction.probabilities ?? {}).sort((a, b) => b[1] - a[1]);
  const largest = Math.max(0.05, ...[...words, ...turns].map(({ effect }) => Math.abs(effect)));
  const subject = label === null ? "the score" : `the probability of ${label}`;
  return element(
    "section",
    "",
    element("h2", "", head ? `${head}: ${answer}` : `${answer}`),
    ...likeliest.slice(0, 5).map(probability),
    ...effects(`What each word adds to ${subject}`, "words", words, largest),
    ...effects("What each turn adds", "turns", turns, largest),
  );
}

byId("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const mine = ++latest;
  const context = byId("context").value.split("\n").filter((turn) => turn.trim());
  const instances = [{ response: byId("response").value, context }];
  say("Predicting…");
  try {
    const { name, labels } = await model();
    const path = `v1/models/${encodeURIComponent(name)}:explain`;
    const [found] = (await call(path, { instances })).explanations;
    if (mine !== latest) return;
    const heads = Array.isArray(labels) ? [["", found]] : Object.entries(found);
    byId("results").replaceChildren(...heads.map(section));
    say("");
  } catch (error) {
    if (mine !== latest) return;
    byId("results").replaceChildren();
    say(error.message, "error");
  }
});

byId("form").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("form").requestSubmit();
});

model().catch((error) => say(error.message, "error"));

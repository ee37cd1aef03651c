const pictureInterval = 100;
const rateSamples = 5;

const cards = new Map();
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

// Each picture costs the job some work, so only those in view are asked for.
const inView = new Set();
const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) inView[isIntersecting ? "add" : "delete"](target);
});

class Card {
  samples = [];

  constructor(name) {
    this.element = document.querySelector("template").content.firstElementChild.cloneNode(true);
    this.set("h2", name);
    this.element.querySelector("canvas").ariaLabel = `Picture of ${name}`;
    document.querySelector("main").append(this.element);
    observer.observe(this.element);
    this.play(name);
  }

  set(selector, text) {
    const element = this.element.querySelector(selector);
    if (element.textContent !== text) element.textContent = text; // or a selection would be lost
  }

  update({ state, route, error, frames, dropped, faults, last, lines = [], zones = [] }) {
    if (state !== "streaming" || frames < this.samples.at(-1)?.frames) this.samples = [];
    if (frames > 0) this.samples = [...this.samples, { last, frames }].slice(-rateSamples);
    const [first] = this.samples;
    const rate = last > first?.last ? ((frames - first.frames) / (last - first.last)).toFixed(1) : "–";
    this.element.dataset.state = state;
    this.set(".state", state);
    this.set(".counts", `${rate} frames/s · ${dropped.toLocaleString()} dropped · ${faults.toLocaleString()} ${faults === 1 ? "fault" : "faults"}`);
    this.set(".route", route);
    this.set(".error", error);
    this.list([
      ...zones.map(({ zone, inside, entered }) => [zone, `${inside.toLocaleString()} inside · ${entered.toLocaleString()} entered`]),
      ...lines.map(({ line, forward, backward }) => [line, `${forward.toLocaleString()} forward · ${backward.toLocaleString()} backward`]),
    ]);
  }

  list(namesAndCounts) {
    const texts = namesAndCounts.flat();
    const list = this.element.querySelector("dl");
    if (list.children.length !== texts.length) list.replaceChildren(...texts.map((_, i) => document.createElement(i % 2 ? "dd" : "dt")));
    texts.forEach((text, i) => this.set(`dl > :nth-child(${i + 1})`, text));
  }

  async play(name) {
    while (this.element.isConnected) {
      const next = pause(pictureInterval);
      if (!document.hidden && inView.has(this.element) && this.element.dataset.state === "streaming") {
        await this.draw(name).catch(() => pause(1000));
      }
      await next;
    }
  }

  async draw(name) {
    const response = await fetch(`picture?source=${encodeURIComponent(name)}`);
    if (response.status !== 200) return;
    const picture = await createImageBitmap(await response.blob());
    const canvas = Object.assign(this.element.querySelector("canvas"), { width: picture.width, height: picture.height, hidden: false });
    canvas.getContext("bitmaprenderer").transferFromImageBitmap(picture);
  }

  remove() {
    observer.unobserve(this.element);
    inView.delete(this.element);
    this.element.remove();
  }
}

function show(sources) {
  const names = new Set(sources.map(({ source }) => source));
  for (const [name, card] of cards) {
    if (!names.has(name)) {
      card.remove();
      cards.delete(name);
    }
  }
  for (const status of sources) {
    if (!cards.has(status.source)) cards.set(status.source, new Card(status.source));
    cards.get(status.source).update(status);
  }
  const streaming = sources.filter(({ state }) => state === "streaming").length;
  return sources.length ? `${streaming} of ${sources.length} streaming` : "No source is open";
}

for (;; await pause(1000)) {
  if (document.hidden) continue;
  const sources = await fetch("sources").then((response) => response.json()).catch(() => null);
  document.body.classList.toggle("lost", !sources);
  document.querySelector("#summary").textContent = sources ? show(sources) : "vidinfer does not answer";
}

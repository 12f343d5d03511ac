"use strict";
// One clock drives every track, so switching keeps the position to the sample.

const FADE_S = 0.008;
const STEP_S = 1;
const start = Number(document.body.dataset.start);
const seconds = Number(document.body.dataset.seconds);
const tracks = [...document.querySelectorAll("input[name=track]")];
const [playButton, loopButton, inputButton, blindButton, slider, nowLabel, clockLabel, verdict] = [
  "play", "loop", "input", "blind", "position", "now", "clock", "verdict",
].map((id) => document.getElementById(id));
const cardsAsMade = [...document.querySelectorAll(".card")];

const sounds = new Map();
let context = null;
let voice = null; // what is sounding: {source, fader}
let playing = false;
let looping = true;
let mark = { position: 0, time: null }; // the position at a time of the context; no time while it stands still
let latestRequest = 0;
let cards = cardsAsMade; // in the order in which they are shown
let blind = false;
let beforeInput = null;

const chosen = () => tracks.find((track) => track.checked);
const rowOf = (track) => cards.indexOf(track.closest(".card"));
const inRow = (row) => tracks.filter((track) => rowOf(track) === row && !(blind && "removed" in track.dataset));

function position() {
  const at = mark.position + (mark.time === null ? 0 : context.currentTime - mark.time);
  return looping && mark.time !== null ? at % seconds : Math.min(at, seconds);
}

function soundOf(track) {
  if (!sounds.has(track)) sounds.set(track, "removed" in track.dataset ? subtract(track) : decode(track));
  return sounds.get(track);
}

function decode(track) {
  const text = atob(track.parentNode.querySelector("audio").getAttribute("src").split(",")[1]);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return context.decodeAudioData(bytes.buffer);
}

async function subtract(track) {
  const [input, result] = await Promise.all([tracks[0], inRow(rowOf(track))[0]].map(soundOf));
  const removed = context.createBuffer(input.numberOfChannels, input.length, input.sampleRate);
  for (let channel = 0; channel < input.numberOfChannels; channel++) {
    const kept = result.getChannelData(channel);
    removed.copyToChannel(input.getChannelData(channel).map((sample, i) => sample - kept[i]), channel);
  }
  return removed;
}

function silence() {
  if (!voice) return;
  voice.source.onended = null;
  voice.fader.gain.setTargetAtTime(0, context.currentTime, FADE_S);
  voice.source.stop(context.currentTime + 8 * FADE_S);
  voice = null;
}

// The track before plays on while this one is decoded.
async function sound() {
  const request = ++latestRequest;
  const buffer = await soundOf(chosen()).catch(() => null);
  if (request !== latestRequest || !playing) return;
  if (!buffer) {
    setPlaying(false);
    nowLabel.textContent = "This browser cannot play it";
    return;
  }
  silence();
  mark = { position: position(), time: context.currentTime };
  const source = new AudioBufferSourceNode(context, { buffer, loop: looping });
  const fader = new GainNode(context, { gain: 0 });
  source.connect(fader).connect(context.destination);
  fader.gain.setTargetAtTime(1, mark.time, FADE_S);
  source.onended = () => {
    setPlaying(false);
    seek(0);
  };
  source.start(mark.time, mark.position);
  voice = { source, fader };
}

function setPlaying(wanted) {
  context ??= new AudioContext();
  mark = { position: position() % seconds, time: null };
  playing = wanted;
  playButton.setAttribute("aria-label", playing ? "Pause" : "Play");
  if (playing) {
    context.resume();
    sound();
  } else {
    silence();
  }
  draw();
}

function seek(to) {
  mark = { position: Math.min(Math.max(to, 0), seconds), time: null };
  if (playing) sound();
  draw();
}

function toggleLoop() {
  const at = position();
  looping = !looping;
  loopButton.setAttribute("aria-pressed", looping);
  seek(at);
}

function choose(track) {
  if (!track) return;
  track.checked = true;
  track.focus({ preventScroll: true });
  track.scrollIntoView({ block: "nearest" });
  showChoice();
}

function showChoice() {
  const track = chosen();
  nowLabel.textContent = track.getAttribute("aria-label");
  inputButton.setAttribute("aria-pressed", track === tracks[0]);
  for (const line of document.querySelectorAll("tbody tr")) {
    line.classList.toggle("chosen", line.dataset.row === track.closest(".card").dataset.row);
  }
  if (playing) sound();
}

function toggleInput() {
  const track = chosen() === tracks[0] ? (beforeInput ?? inRow(1)[0]) : tracks[0];
  beforeInput = chosen() === tracks[0] ? null : chosen();
  track.checked = true;
  showChoice();
}

function shuffled(items) {
  return items.map((item) => [Math.random(), item]).sort((a, b) => a[0] - b[0]).map(([, item]) => item);
}

// The rows lose their names, pictures and scores, and change places. The input stays, as the anchor.
function setBlind(wanted) {
  blind = wanted;
  beforeInput = null;
  cards = blind ? [cardsAsMade[0], ...shuffled(cardsAsMade.slice(1))] : cardsAsMade;
  document.querySelector("main").append(...cards);
  document.body.classList.toggle("blind", blind);
  blindButton.setAttribute("aria-pressed", blind);
  cards.forEach((card, row) => {
    const key = card.querySelector("h2 kbd");
    key.textContent = row;
    key.hidden = row > 9;
    if (!row) return;
    card.querySelector(".mask").textContent = blind ? `Row ${row}` : "";
    inRow(row)[0].setAttribute("aria-label", blind ? `Row ${row}` : card.dataset.title);
  });
  verdict.hidden = !blind;
  verdict.textContent = "The rows are shuffled and unnamed. Listen to each, then vote to see which is which.";
  choose(inRow(1)[0]);
}

function vote(card) {
  const key = cards.slice(1).map((each, index) => `row ${index + 1} was ${each.dataset.title}`);
  const told = `You chose row ${cards.indexOf(card)}: ${card.dataset.title}. In all, ${key.join("; ")}.`;
  setBlind(false);
  choose(inRow(cards.indexOf(card))[0]);
  verdict.textContent = told;
  verdict.hidden = false;
  verdict.scrollIntoView({ block: "nearest" });
}

function clock(time) {
  const tenths = Math.round(time * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

let nextFrame = 0;
function draw() {
  const at = position();
  document.body.style.setProperty("--at", `${(100 * at) / seconds}%`);
  slider.value = at;
  slider.setAttribute("aria-valuetext", clock(start + at));
  clockLabel.textContent = `${clock(start + at)} / ${clock(start + seconds)}`;
  cancelAnimationFrame(nextFrame);
  if (playing) nextFrame = requestAnimationFrame(draw);
}

function actionFor(event) {
  const row = rowOf(chosen());
  const side = inRow(row).indexOf(chosen());
  const toRow = (other) => () => choose(inRow(other)[side] ?? inRow(other)[0]);
  if (/^\d$/.test(event.key)) return () => choose(inRow(Number(event.key))[0]);
  if (event.key === " " && event.target.matches("button, summary")) return null; // it presses that button
  if (/^Arrow(Left|Right)$/.test(event.key) && event.target.matches(".scroll")) return null;
  return {
    " ": () => setPlaying(!playing),
    arrowup: toRow(row - 1),
    arrowdown: toRow(row + 1),
    arrowleft: () => seek(position() - STEP_S),
    arrowright: () => seek(position() + STEP_S),
    home: () => seek(0),
    r: () => choose(inRow(row)[1 - side]),
    i: toggleInput,
    l: toggleLoop,
  }[event.key.toLowerCase()];
}

document.addEventListener("keydown", (event) => {
  const action = !(event.ctrlKey || event.metaKey || event.altKey) && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});

function hear(track) {
  track.checked = true;
  if (!playing) setPlaying(true);
  showChoice();
}

for (const track of tracks) {
  track.addEventListener("change", showChoice);
  for (const part of track.parentNode.querySelectorAll(".view, .times")) {
    part.addEventListener("click", (event) => {
      const box = part.getBoundingClientRect();
      if (track.checked || part.matches(".times")) seek((seconds * (event.clientX - box.left)) / box.width);
      hear(track);
    });
  }
}

for (const card of cardsAsMade) {
  const first = card.querySelector("input[name=track]");
  card.querySelector("h2").addEventListener("click", () => hear(first));
  card.querySelector(".vote")?.addEventListener("click", () => vote(card));
  for (const name of document.querySelectorAll(`tr[data-row="${card.dataset.row}"] th`)) {
    name.addEventListener("click", () => hear(first));
  }
}

for (const button of document.querySelectorAll(".copy")) {
  button.addEventListener("click", async () => {
    const code = button.previousElementSibling;
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = "Copy"), 1500);
    } catch {
      getSelection().selectAllChildren(code); // no clipboard on plain http: leave it ready to copy
    }
  });
}

// After a click with the mouse, Space should play and pause, not press the same button again.
for (const button of document.querySelectorAll("button")) {
  button.addEventListener("mousedown", (event) => event.preventDefault());
}
playButton.addEventListener("click", () => setPlaying(!playing));
loopButton.addEventListener("click", toggleLoop);
inputButton.addEventListener("click", toggleInput);
blindButton.addEventListener("click", () => setBlind(!blind));
slider.addEventListener("input", () => seek(Number(slider.value)));
showChoice();
draw();

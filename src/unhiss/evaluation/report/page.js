"use strict";
// One clock drives every track, so switching keeps the position to the sample.

const FADE_S = 0.008;
const STEP_S = 1;
const start = Number(document.body.dataset.start);
const seconds = Number(document.body.dataset.seconds);
const tracks = [...document.querySelectorAll("input[name=track]")];
const [playButton, loopButton, slider, nowLabel, clockLabel] = ["play", "loop", "position", "now", "clock"].map(
  (id) => document.getElementById(id),
);

const sounds = new Map();
let context = null;
let voice = null; // what is sounding: {source, fader}
let playing = false;
let looping = true;
let mark = { position: 0, time: null }; // the position at a time of the context; no time while it stands still
let latestRequest = 0;

const chosen = () => tracks.find((track) => track.checked);
const inRow = (row) => tracks.filter((track) => Number(track.dataset.row) === row);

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
  const [input, result] = await Promise.all([tracks[0], inRow(Number(track.dataset.row))[0]].map(soundOf));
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
  nowLabel.textContent = nowLabel.title = track.getAttribute("aria-label");
  for (const line of document.querySelectorAll("tbody tr")) {
    line.classList.toggle("chosen", line.dataset.row === track.dataset.row);
  }
  if (playing) sound();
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
  const row = Number(chosen().dataset.row);
  const side = inRow(row).indexOf(chosen());
  const toRow = (other) => () => choose(inRow(other)[side] ?? inRow(other)[0]);
  if (/^\d$/.test(event.key)) return () => choose(inRow(Number(event.key))[0]);
  if (event.key === " " && event.target.matches("button")) return null; // it presses that button
  if (/^Arrow(Left|Right)$/.test(event.key) && event.target.matches(".scroll")) return null;
  return {
    " ": () => setPlaying(!playing),
    arrowup: toRow(row - 1),
    arrowdown: toRow(row + 1),
    arrowleft: () => seek(position() - STEP_S),
    arrowright: () => seek(position() + STEP_S),
    home: () => seek(0),
    r: () => choose(inRow(row)[1 - side]),
    l: toggleLoop,
  }[event.key.toLowerCase()];
}

document.addEventListener("keydown", (event) => {
  const action = !(event.ctrlKey || event.metaKey || event.altKey) && actionFor(event);
  if (!action) return;
  event.preventDefault();
  action();
});

for (const track of tracks) {
  track.addEventListener("change", showChoice);
  const view = track.parentNode.querySelector(".view");
  view.addEventListener("click", (event) => {
    const box = view.getBoundingClientRect();
    if (track.checked) seek((seconds * (event.clientX - box.left)) / box.width);
    track.checked = true;
    if (!playing) setPlaying(true);
    showChoice();
  });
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
slider.addEventListener("input", () => seek(Number(slider.value)));
showChoice();
draw();

const CELL = 100, STEP_MS = 450, REST_TICKS = 3;

function element(parent, name, attributes = {}) {
  const child = parent.appendChild(document.createElementNS(parent.namespaceURI, name));
  for (const [key, value] of Object.entries(attributes)) child.setAttribute(key, value);
  return child;
}

function animate(player) {
  const [data, choice, board, button, slider, status] =
    ["script", "select", "svg", "button", "input", "p"].map((name) => player.querySelector(name));
  const reels = JSON.parse(data.textContent);
  let reel, pieces, playing, rest;

  function load() {
    reel = reels[choice.selectedIndex];
    board.replaceChildren();
    board.setAttribute("viewBox", `0 0 ${reel.width * CELL} ${reel.height * CELL}`);
    let lines = "";
    for (let x = 1; x < reel.width; x++) lines += `M${x * CELL} 0V${reel.height * CELL}`;
    for (let y = 1; y < reel.height; y++) lines += `M0 ${y * CELL}H${reel.width * CELL}`;
    if (reel.width <= 60) element(board, "path", { d: lines });
    pieces = reel.scenes[0].map(([label, role]) => {
      const piece = element(board, "g", { class: role });
      element(piece, "circle", { r: 42 });
      element(piece, "text").textContent = label;
      return piece;
    });
    slider.max = reel.scenes.length - 1;
    show(0);
  }

  function show(step) {
    const scene = reel.scenes[step], before = reel.scenes[step - 1];
    scene.forEach(([, , x, y], k) => {
      // Pieces that share a cell shrink and stand around its middle, so that all stay in sight.
      const mates = scene.filter((other) => other[2] === x && other[3] === y);
      const angle = 2 * Math.PI * (mates.indexOf(scene[k]) / mates.length + 5 / 8);
      const zoom = Math.max(1, reel.width / 14), aside = mates.length > 1 ? 0.27 * zoom : 0;
      const left = (x + 0.5 + aside * Math.cos(angle)) * CELL;
      const top = (y + 0.5 + aside * Math.sin(angle)) * CELL;
      const jumps = !before || Math.abs(before[k][2] - x) + Math.abs(before[k][3] - y) > 1;
      pieces[k].classList.toggle("jump", jumps);
      pieces[k].style.display = x < 0 ? "none" : "";
      pieces[k].style.transform = `translate(${left}px, ${top}px) scale(${(aside ? 0.68 : 1) * zoom})`;
    });
    slider.value = step;
    rest = REST_TICKS;
    const ending = step < slider.max ? ""
      : step < reel.steps ? " The rest was not recorded."
      : reel.truncated ? " Cut off at the limit." : " The end.";
    status.textContent = `Step ${step} of ${reel.steps.toLocaleString("en")}.${ending}`;
  }

  function play(on) {
    playing = on;
    button.textContent = on ? "Pause" : "Play";
  }

  for (const { team, episode } of reels) choice.add(new Option(`${team}, episode ${episode}`));
  choice.selectedIndex = reels.findLastIndex(({ team }) => team === reels[0].team);
  choice.onchange = load;
  button.onclick = () => play(!playing);
  slider.oninput = () => { play(false); show(slider.valueAsNumber); };
  setInterval(() => {
    if (!playing) return;
    if (slider.valueAsNumber < slider.max) show(slider.valueAsNumber + 1);
    else if (rest-- === 0) show(0);
  }, STEP_MS);
  load();
  play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
}

document.querySelectorAll(".player").forEach(animate);

// Plays the frames that replay.py gives, in the plot that it drew.
function replay(plot, controls, frames) {
  const { time, position, matrix, wanted, parts } = frames;
  const [button, slider, clock, speed] = controls.children;
  const last = time.length - 1;
  const trailLength = Math.max(3, (time[last] - time[0]) / 20);
  const gap = [null, null, null];
  let playing = null; // The pending animation frame.

  // The last frame that is not after t.
  const frameAt = (t) => Math.max(0, time.findLastIndex((each) => each <= t));

  // At each redraw Plotly puts the camera back where the last drag ended, and ignores the mouse for
  // half a second. It has no option against that, so the two methods that do it are masked.
  function leavingCamera(redraw) {
    const scene = plot._fullLayout.scene._scene ?? {}; // There is none without WebGL.
    scene.setViewport = scene.updateFx = () => {};
    try {
      redraw();
    } finally {
      delete scene.setViewport;
      delete scene.updateFx;
    }
  }

  function show(frame) {
    const toWorld = ([x, y, z]) =>
      matrix[frame].map((row, axis) => position[frame][axis] + row[0] * x + row[1] * y + row[2] * z);
    const points = { trail: position.slice(frameAt(time[frame] - trailLength), frame + 1) };
    if (wanted) points.wanted = [wanted[frame]];
    for (const [name, lines] of Object.entries(parts)) {
      points[name] = lines.flatMap((line) => [...line.map(toWorld), gap]);
    }
    const along = (axis) => Object.values(points).map((each) => each.map((point) => point[axis]));
    const traces = Object.keys(points).map((name) => plot.data.findIndex((t) => t.name === name));
    slider.value = frame;
    clock.value = `${time[frame].toFixed(2)} s`;
    slider.setAttribute("aria-valuetext", clock.value);
    leavingCamera(() => Plotly.restyle(plot, { x: along(0), y: along(1), z: along(2) }, traces));
  }

  function pause() {
    cancelAnimationFrame(playing);
    playing = null;
    button.textContent = "Play";
  }

  function play() {
    let t = time[slider.valueAsNumber === last ? 0 : slider.valueAsNumber];
    let before = null;
    const tick = (now) => {
      // A hidden tab gets no ticks, and should not skip ahead when it is shown again.
      t += Math.min((now - (before ?? now)) / 1000, 0.5) * Number(speed.value);
      before = now;
      const frame = frameAt(t);
      if (frame !== slider.valueAsNumber) show(frame);
      if (frame === last) pause();
      else playing = requestAnimationFrame(tick);
    };
    playing = requestAnimationFrame(tick);
    button.textContent = "Pause";
  }

  button.addEventListener("click", () => (playing === null ? play() : pause()));
  slider.addEventListener("input", () => {
    pause();
    show(slider.valueAsNumber);
  });
  slider.value = 0;
  clock.value = `${time[0].toFixed(2)} s`;
}

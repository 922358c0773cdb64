// Plays the frames that replay.py gives, in the plot that it drew.
async function replay(plot, controls, frames) {
  const { time, position, matrix, reference, parts, spheres, depth } = frames;
  const showDepth = depth ? await depthView(plot.parentElement.querySelector(".depth canvas"), depth) : null;
  const [button, slider, clock, speed] = controls.children;
  const last = time.length - 1;
  const trailLength = Math.max(3, (time[last] - time[0]) / 20);
  const gap = [null, null, null];
  let playing = null; // The pending animation frame.
  let dragMode; // Plotly's, from before play.

  // The last frame that is not after t.
  const frameAt = (t) => Math.max(0, time.findLastIndex((each) => each <= t));

  // Each redraw puts the camera where the layout has it, which would undo Plotly's own dragging.
  // So that is off during play, and the pointer moves the layout's camera about its centre.
  function moveCamera(around, above, farther) {
    const { eye, center } = plot.layout.scene.camera;
    const [x, y, z] = ["x", "y", "z"].map((axis) => eye[axis] - (center[axis] ?? 0));
    const distance = Math.hypot(x, y, z) * Math.exp(farther);
    const azimuth = Math.atan2(y, x) + around;
    const elevation = Math.max(-1.55, Math.min(1.55, Math.atan2(z, Math.hypot(x, y)) + above));
    const moved = {
      x: (center.x ?? 0) + distance * Math.cos(elevation) * Math.cos(azimuth),
      y: (center.y ?? 0) + distance * Math.cos(elevation) * Math.sin(azimuth),
      z: (center.z ?? 0) + distance * Math.sin(elevation),
    };
    Plotly.relayout(plot, { "scene.camera.eye": moved });
  }

  function show(frame) {
    const toWorld = ([x, y, z]) =>
      matrix[frame].map((row, axis) => position[frame][axis] + row[0] * x + row[1] * y + row[2] * z);
    const points = { trail: position.slice(frameAt(time[frame] - trailLength), frame + 1) };
    if (reference) points.reference = [reference[frame]];
    for (const [name, lines] of Object.entries(parts)) {
      points[name] = lines.flatMap((line) => [...line.map(toWorld), gap]);
    }
    if (spheres) {
      points.obstacles = spheres.centres[frame].flatMap((centre, index) =>
        spheres.ball.map((corner) => corner.map((x, axis) => centre[axis] + spheres.radii[index] * x)),
      );
    }
    showDepth?.(frame);
    const along = (axis) => Object.values(points).map((each) => each.map((point) => point[axis]));
    const traces = Object.keys(points).map((name) => plot.data.findIndex((t) => t.name === name));
    slider.value = frame;
    clock.value = `${time[frame].toFixed(2)} s`;
    slider.setAttribute("aria-valuetext", clock.value);
    Plotly.restyle(plot, { x: along(0), y: along(1), z: along(2) }, traces);
  }

  function pause() {
    if (playing !== null) Plotly.relayout(plot, { "scene.dragmode": dragMode });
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
    dragMode = plot.layout.scene.dragmode ?? "turntable";
    Plotly.relayout(plot, { "scene.dragmode": false });
    playing = requestAnimationFrame(tick);
    button.textContent = "Pause";
  }

  plot.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
    const radians = (2 * Math.PI) / plot.clientHeight; // For each pixel, as Plotly turns.
    if (playing !== null && buttons) moveCamera(-movementX * radians, movementY * radians, 0);
  });
  plot.addEventListener("wheel", ({ deltaY }) => {
    if (playing !== null) moveCamera(0, 0, 0.1 * Math.sign(deltaY));
  });
  button.addEventListener("click", () => (playing === null ? play() : pause()));
  slider.addEventListener("input", () => {
    pause();
    show(slider.valueAsNumber);
  });
  showDepth?.(0);
  slider.value = 0;
  clock.value = `${time[0].toFixed(2)} s`;
}

// Gives what draws a frame's depth image: near is light, far is dark, and out of range is black.
async function depthView(canvas, { width, height, stride, levels }) {
  const packed = new Blob([Uint8Array.from(atob(levels), (each) => each.charCodeAt(0))]);
  const stream = packed.stream().pipeThrough(new DecompressionStream("deflate"));
  const pixels = new Uint8Array(await new Response(stream).arrayBuffer());
  const image = new ImageData(width, height);
  return (frame) => {
    const first = Math.floor(frame / stride) * width * height;
    for (let at = 0; at < width * height; at++) {
      const near = 1 - pixels[first + at] / 63;
      image.data.set(near ? [255 * near * near, 40 + 205 * near, 110 + 90 * near, 255] : [0, 0, 0, 255], 4 * at);
    }
    canvas.getContext("2d").putImageData(image, 0, 0);
  };
}

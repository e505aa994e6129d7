// Moving circles apart, in pixels.

const GAP = 2;
const STEP = 4;
const FARTHEST = 400;

// A spot for each circle { x, y, radius }: the nearest that is clear of those before it, and of `fixed`.
// A circle that starts in the frame, which runs from 0 to `size`, stays wholly in it.
export function spread(circles, fixed, size) {
  const taken = [...fixed];
  const within = ({ x, y }, margin) => Math.min(x, y, size.x - x, size.y - y) >= margin;
  const clear = (spot) => taken.every((other) => Math.hypot(spot.x - other.x, spot.y - other.y) >= spot.radius + other.radius + GAP);
  for (const circle of circles) {
    taken.push(nearest(circle, (spot) => clear(spot) && (within(spot, spot.radius) || !within(circle, 0))));
  }
  return taken.slice(fixed.length);
}

function nearest(circle, fits) {
  for (let distance = 0; distance <= FARTHEST; distance += STEP) {
    const tries = Math.max(1, Math.round((2 * Math.PI * distance) / STEP));
    for (let each = 0; each < tries; each++) {
      const angle = (2 * Math.PI * each) / tries;
      const spot = { ...circle, x: circle.x + distance * Math.sin(angle), y: circle.y - distance * Math.cos(angle) };
      if (fits(spot)) return spot;
    }
  }
  return circle;
}

// Lays vectors out on a plane, so that distances there are near the distances between them.

const dot = (a, b) => a.reduce((sum, value, index) => sum + value * b[index], 0);

export function cosines(vectors) {
  const lengths = vectors.map((vector) => Math.sqrt(dot(vector, vector)) || 1);
  return vectors.map((a, i) => vectors.map((b, j) => dot(a, b) / lengths[i] / lengths[j]));
}

// In 300 dimensions all distances are much alike, and a faithful plane would be a ring.
// Stretching them over their own range keeps their order and brings out the groups.
function targets(similarity) {
  const apart = similarity.flatMap((row, i) => row.filter((_, j) => i !== j));
  const [least, most] = [Math.min(...apart), Math.max(...apart)];
  return similarity.map((row) => row.map((value) => 0.1 + ((most - value) / (most - least || 1)) ** 2));
}

// Stress minimisation, a pair at a time, from a fixed start: the same words give the same map.
export function place(similarity) {
  const wanted = targets(similarity);
  const points = wanted.map((_, i) => ({ x: Math.cos(2.4 * i) * wanted[0][i], y: Math.sin(2.4 * i) * wanted[0][i] }));
  for (let pace = 1; pace > 0.0005; pace *= 0.95) {
    eachPair(points, (a, b, i, j) => {
      const [dx, dy] = [b.x - a.x, b.y - a.y];
      const distance = Math.hypot(dx, dy) || 1e-9;
      const pull = (Math.min(pace / wanted[i][j] ** 2, 1) * (distance - wanted[i][j])) / distance / 2;
      [a.x, a.y, b.x, b.y] = [a.x + pull * dx, a.y + pull * dy, b.x - pull * dx, b.y - pull * dy];
    });
  }
  return points;
}

// Scales points into a frame, and moves their boxes apart until none covers another.
export function fit(points, sizes, width, height) {
  const [xs, ys] = [spread(points.map(({ x }) => x)), spread(points.map(({ y }) => y))];
  const boxes = sizes.map((size, i) => ({ ...size, x: xs[i] * width, y: ys[i] * height }));
  for (let round = 0, crowded = true; crowded && round < 500; round++) {
    crowded = false;
    eachPair(boxes, (a, b) => {
      const overX = (a.width + b.width) / 2 - Math.abs(a.x - b.x);
      const overY = (a.height + b.height) / 2 - Math.abs(a.y - b.y);
      if (overX <= 0 || overY <= 0) return;
      const axis = overX < overY ? "x" : "y";
      const push = (Math.min(overX, overY) / 2 + 0.5) * (a[axis] < b[axis] ? 1 : -1);
      a[axis] -= push;
      b[axis] += push;
      crowded = true;
    });
    for (const box of boxes) {
      box.x = Math.min(Math.max(box.x, box.width / 2), width - box.width / 2);
      box.y = Math.min(Math.max(box.y, box.height / 2), height - box.height / 2);
    }
  }
  return boxes;
}

function spread(values) {
  const [least, most] = [Math.min(...values), Math.max(...values)];
  return values.map((value) => (most > least ? 0.08 + (0.84 * (value - least)) / (most - least) : 0.5));
}

function eachPair(items, visit) {
  items.forEach((a, i) => items.slice(0, i).forEach((b, j) => visit(a, b, i, j)));
}

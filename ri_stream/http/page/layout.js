// Lays vectors out on a plane, so that distances there are near the distances between them.

const LARGEST_GROUP = 9;
const MAX_HEIGHT = 5000;
const JOINED_SHARE = 0.4; // of all pairs: a word that is like no other stays alone

const dot = (a, b) => a.reduce((sum, value, index) => sum + value * (b[index] ?? 0), 0);

export function cosines(vectors) {
  const lengths = vectors.map((vector) => Math.sqrt(dot(vector, vector)) || 1);
  return vectors.map((a, i) => vectors.map((b, j) => dot(a, b) / lengths[i] / lengths[j]));
}

// Joins the most similar pairs first, into groups of a bounded size: often the first word's senses.
// Gives each point's group, named by its first member, and the pairs that were joined.
export function group(similarity) {
  let groups = similarity.map((_, i) => i);
  const links = [];
  const pairs = mostSimilarFirst(similarity);
  for (const [i, j] of pairs.slice(0, pairs.length * JOINED_SHARE)) {
    const both = [groups[i], groups[j]];
    if (both[0] === both[1] || groups.filter((each) => both.includes(each)).length > LARGEST_GROUP) continue;
    groups = groups.map((each) => (both.includes(each) ? Math.min(...both) : each));
    links.push([i, j]);
  }
  return { groups, links };
}

// The pairs of neighbours. Point 0 is the word that they are neighbours of.
function mostSimilarFirst(similarity) {
  const pairs = [];
  eachPair(similarity, (a, b, i, j) => j > 0 && pairs.push([i, j]));
  return pairs.sort(([i, j], [k, l]) => similarity[k][l] - similarity[i][j]);
}

// In 300 dimensions all distances are much alike, and a faithful plane would be a ring with
// outliers. So the plane keeps their order, and draws each group together.
function targets(similarity, groups) {
  const wanted = similarity.map((_, i) => similarity.map((_, j) => 0.3 + (0.3 * (i + j)) / similarity.length));
  mostSimilarFirst(similarity).forEach(([i, j], rank, pairs) => {
    wanted[i][j] = wanted[j][i] = (groups[i] === groups[j] ? 0.2 : 0.45) + (0.7 * rank) / pairs.length;
  });
  return wanted;
}

// Stress minimisation, a pair at a time, from a fixed start: the same words give the same map.
export function place(similarity, groups) {
  const wanted = targets(similarity, groups);
  const points = wanted.map((_, i) => ({ x: Math.cos(2.4 * i) * wanted[0][i], y: Math.sin(2.4 * i) * wanted[0][i] }));
  for (let step = 1; step > 0.0005; step *= 0.95) {
    eachPair(points, (a, b, i, j) => {
      const dx = b.x - a.x;
      const dy = b.y - a.y;
      const distance = Math.hypot(dx, dy) || 1e-9;
      const pull = (Math.min(step / wanted[i][j] ** 2, 1) * (distance - wanted[i][j])) / distance / 2;
      a.x += pull * dx;
      a.y += pull * dy;
      b.x -= pull * dx;
      b.y -= pull * dy;
    });
  }
  return points;
}

// Scales points into a frame, and moves their boxes apart. The frame grows until none overlap.
export function fit(points, sizes, width, height) {
  const xs = spread(points.map(({ x }) => x));
  const ys = spread(points.map(({ y }) => y));
  const boxes = sizes.map((size, i) => ({ ...size, x: xs[i] * width, y: ys[i] * height }));
  let crowded = true;
  for (let round = 0; crowded && round < 300; round++) {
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
  return crowded && height < MAX_HEIGHT ? fit(points, sizes, width, height * 1.15 + 20) : { boxes, height };
}

function spread(values) {
  const least = Math.min(...values);
  const most = Math.max(...values);
  return values.map((value) => (most > least ? 0.08 + (0.84 * (value - least)) / (most - least) : 0.5));
}

function eachPair(items, visit) {
  items.forEach((a, i) => items.slice(0, i).forEach((b, j) => visit(a, b, i, j)));
}

// Converts between frame positions, in fractions of the frame's size, and the plane of a reference rectangle.
// The plane has square units: its origin is the rectangle's center, and the rectangle's height is 1.

export const toRadians = (degrees) => (degrees * Math.PI) / 180;

export function planeToFrame({ matrix, aspect }, [x, y]) {
  return matrix.map(([perU, perV, origin]) => perU * (x / aspect + 0.5) + perV * (y + 0.5) + origin);
}

export function frameToPlane({ matrix: [[a, b, left], [c, d, top]], aspect }, [frameX, frameY]) {
  const [x, y, determinant] = [frameX - left, frameY - top, a * d - b * c];
  return [((d * x - b * y) / determinant - 0.5) * aspect, (a * y - c * x) / determinant - 0.5];
}

export const getCenter = (reference, { offset }) => [offset[0] * reference.aspect, offset[1] + (reference.restY ?? 0)];

// At a scale of 1, the design is as large as fits in the reference rectangle.
export function getDesignSize(reference, { scale }, designAspect) {
  const height = scale * Math.min(1, reference.aspect / designAspect);
  return [height * designAspect, height];
}

// The frame position of a point of the design, whose corners are at -0.5 and 0.5.
export function designToFrame(reference, placement, designAspect, point) {
  const [x, y] = getDesignSize(reference, placement, designAspect).map((length, axis) => length * point[axis]);
  const [centerX, centerY] = getCenter(reference, placement);
  const [cosine, sine] = [Math.cos(toRadians(placement.rotate)), Math.sin(toRadians(placement.rotate))];
  return planeToFrame(reference, [centerX + cosine * x - sine * y, centerY + sine * x + cosine * y]);
}

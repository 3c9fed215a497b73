// Which part of the ground is on the screen: x runs right and z down, as in Tiled.

export class Camera {
  x = 0;
  z = 0;
  /** Pixels to a metre. */
  scale = 4;

  constructor(readonly screen: { width: number; height: number }) {}

  left(x: number): number {
    return (x - this.x) * this.scale + this.screen.width / 2;
  }

  top(z: number): number {
    return (z - this.z) * this.scale + this.screen.height / 2;
  }

  /** Returns the x and z under a pixel. */
  ground(left: number, top: number): [number, number] {
    return [this.x + (left - this.screen.width / 2) / this.scale, this.z + (top - this.screen.height / 2) / this.scale];
  }

  pan(right: number, down: number): void {
    this.x += right / this.scale;
    this.z += down / this.scale;
  }

  /** Zooms about a pixel, which is the middle one by default. */
  zoom(factor: number, left = this.screen.width / 2, top = this.screen.height / 2): void {
    const [x, z] = this.ground(left, top);
    this.scale = Math.min(128, Math.max(0.02, this.scale * factor));
    this.pan(this.left(x) - left, this.top(z) - top);
  }
}

package vox

// defaultPalette returns the colours of a file that has none, as 0xRRGGBBAA.
// After the empty index 0 come a cube of six levels for each channel, from white
// down and without black, then ramps of red, green, blue and grey through the
// ten levels that the cube leaves out.
func defaultPalette() (palette [256]uint32) {
	const opaque = 0xff
	colors := palette[:1]
	for i := uint32(6*6*6 - 1); i > 0; i-- {
		colors = append(colors, 0x33*(i/36<<24|i/6%6<<16|i%6<<8)|opaque)
	}
	for _, channels := range [...]uint32{0x11000000, 0x110000, 0x1100, 0x11111100} {
		for level := uint32(14); level > 0; level-- {
			if level%3 != 0 {
				colors = append(colors, level*channels|opaque)
			}
		}
	}
	return [256]uint32(colors)
}

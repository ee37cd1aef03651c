package canvas

import "image/color"

// palette has only middle tones. By WCAG's measure, each has a contrast of at least 3 with white, and of at least 5
// with black, which is also the colour of a label's text. On a background of its own tone, a line shows by its casing.
// Neighbours differ most in hue, because tracks that start together get consecutive numbers.
var palette = []color.RGBA{
	{0, 172, 40, 255},
	{255, 50, 50, 255},
	{0, 140, 255, 255},
	{235, 60, 235, 255},
	{232, 112, 0, 255},
	{0, 160, 170, 255},
	{255, 70, 150, 255},
	{160, 148, 0, 255},
	{150, 105, 255, 255},
}

var (
	black = color.RGBA{0, 0, 0, 255}
	white = color.RGBA{255, 255, 255, 255}

	// vectorColor is light, because a trail is so thin that its casing darkens it.
	vectorColor = color.RGBA{70, 255, 110, 255}
	regionColor = palette[3]
)

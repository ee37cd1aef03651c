package motion

import "image"

// touchesBar reports a block with a black side. A letterbox's edges would match across any cut.
func touchesBar(block plane) bool {
	const black = 17
	var top, bottom, left, right int
	for i := range 16 {
		top, bottom, left, right = top+block.at(i, 0), bottom+block.at(i, 15), left+block.at(0, i), right+block.at(15, i)
	}
	return min(top, bottom, left, right) <= 16*black
}

// cutEvidence compares the 64×64 pixels around a macroblock with their best prediction, once that has been given
// the same level and contrast. unlike is that inter cost over the intra cost of predicting by the mean, in 256ths.
// evidence is 0 where either picture is flat, as at the end of a fade or in a flash.
func (t *twin) cutEvidence(pair *pair, column, row int, vectors ...image.Point) (unlike, evidence int) {
	const noise, plenty = 640, 2048
	block := t.target(pair.current, cutLevel, 4*column-6, 4*row-6, 16, 16)
	if touchesBar(block.current) {
		return 0, 0
	}
	mean, contrast := spread(block.current.at)
	unlike = 257
	for _, v := range vectors {
		// This level has no half-pixel planes, so the two nearest pixels stand in.
		a, b := block.halfPixel(pair.references[0], (v.X+4)>>4*2, (v.Y+4)>>4*2), block.halfPixel(pair.references[0], (v.X+12)>>4*2, (v.Y+12)>>4*2)
		reference := func(x, y int) int { return (a.at(x, y) + b.at(x, y) + 1) >> 1 }
		otherMean, otherContrast := spread(reference)
		ratio, weight := 256, clamp(min(contrast, otherContrast)-noise, 0, plenty)
		if weight > 0 {
			gain, sum := contrast*256/otherContrast, 0
			for i := range 256 {
				sum += abs((block.current.at(i%16, i/16)-mean)*256 - (reference(i%16, i/16)-otherMean)*gain)
			}
			ratio = min(sum/contrast, 256)
		}
		if ratio < unlike {
			unlike, evidence = ratio, weight
		}
	}
	return unlike, evidence
}

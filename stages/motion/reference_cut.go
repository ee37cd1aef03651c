package motion

import "image"

// touchesBar reports whether one side of a 16×16 block is black. Such a block is no evidence against a cut, because
// the edges of a letterbox match across any cut.
func touchesBar(block plane) bool {
	const black = 17
	var top, bottom, left, right int
	for i := range 16 {
		top += block.at(i, 0)
		bottom += block.at(i, 15)
		left += block.at(0, i)
		right += block.at(15, i)
	}
	return min(top, bottom, left, right) <= 16*black
}

// cutEvidence compares the 64×64 pixels around a macroblock with the best of their predictions from some vectors. Each
// prediction is first given the block's mean and contrast, so that a change of light does not look like a cut.
//
// unlike is the inter cost divided by the intra cost of predicting the block by its mean, in 256ths. evidence is the
// weight of that ratio. It is 0 where either picture is flat, as at the end of a fade or in a flash.
func (r *referenceImpl) cutEvidence(pair *pair, column, row int, vectors ...image.Point) (unlike, evidence int) {
	const (
		noiseContrast = 640 // noise alone can give a flat block this much contrast
		maxEvidence   = 2048
	)
	block := r.target(pair.current, cutLevel, 4*column-6, 4*row-6, 16, 16)
	if touchesBar(block.current) {
		return 0, 0
	}
	mean, contrast := meanAndDeviation(block.current.at)
	unlike = 257 // above any ratio
	for _, v := range vectors {
		// This level has no half-pixel planes, so the prediction is the mean of the two nearest whole-pixel blocks.
		a := block.halfPixel(pair.references[0], (v.X+4)>>4*2, (v.Y+4)>>4*2)
		b := block.halfPixel(pair.references[0], (v.X+12)>>4*2, (v.Y+12)>>4*2)
		predicted := func(x, y int) int { return (a.at(x, y) + b.at(x, y) + 1) >> 1 }
		predictedMean, predictedContrast := meanAndDeviation(predicted)

		ratio := 256
		weight := clamp(min(contrast, predictedContrast)-noiseContrast, 0, maxEvidence)
		if weight > 0 {
			gain := contrast * 256 / predictedContrast
			interCost := 0
			for i := range 256 {
				x, y := i%16, i/16
				interCost += abs((block.current.at(x, y)-mean)*256 - (predicted(x, y)-predictedMean)*gain)
			}
			ratio = min(interCost/contrast, 256)
		}
		if ratio < unlike {
			unlike, evidence = ratio, weight
		}
	}
	return unlike, evidence
}

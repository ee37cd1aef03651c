package convert

import "math"

const (
	// integerOne is a weight of 1, as in kernels/integer.cl.
	integerOne = 1 << 14
	// Each tap adds up to 1/256 of a level of rounding.
	maxIntegerTaps = 32
	// maxIntegerGain bounds the sum of a cell's weights without their signs, so that no sum passes 16 bits.
	maxIntegerGain = 1.9
)

// pairTable is a table for samples that are taken two at a time: its first counts pairs, and each weight is two int16.
type pairTable struct {
	first   []int32
	weights [][2]int16
	pairs   int
}

func (t *table) pairUp() *pairTable {
	if t.taps > maxIntegerTaps {
		return nil
	}
	count := len(t.first)
	p := &pairTable{first: make([]int32, count), weights: make([][2]int16, (t.taps/2+1)*count)}
	for j, first := range t.first {
		p.first[j] = first / 2
		// Rounding the running sum makes the weights add up to exactly 1.
		var sum, gain, given float64
		for tap := range t.taps {
			weight := float64(t.weights[tap*count+j])
			sum += weight
			gain += math.Abs(weight)
			rounded := math.Round(sum*integerOne) - given
			given += rounded
			if place := int(first%2) + tap; rounded != 0 {
				p.weights[place/2*count+j][place%2] = int16(rounded)
				p.pairs = max(p.pairs, place/2+1)
			}
		}
		if gain > maxIntegerGain {
			return nil
		}
	}
	p.weights = p.weights[:p.pairs*count]
	return p
}

// pairsFor returns the columns' table if a pass can be resampled in integers, and otherwise nil.
func (t *task) pairsFor(pass int) *pairTable {
	if t.sampleBytes != 1 || t.pass[pass].step != 1 || t.y[pass].inPairs() == nil {
		return nil
	}
	return t.x[pass].inPairs()
}

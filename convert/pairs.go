package convert

import "math"

// The limits of resampling in 16-bit integers, which kernels/integer.cl does.
const (
	// integerOne is a weight of 1 in fixed point.
	integerOne = 1 << 14
	// maxIntegerTaps bounds the rounding error, to which each tap adds up to 1/256 of a level.
	maxIntegerTaps = 32
	// maxIntegerGain bounds the sum of the absolute values of an output's weights, so that no sum overflows 16 bits.
	maxIntegerGain = 1.9
)

// suitsIntegers reports whether a CPU may resample one of the task's passes in integers.
func (t *task) suitsIntegers(pass int) bool {
	isPlaneOfBytes := t.sampleBytes == 1 && t.pass[pass].step == 1
	return isPlaneOfBytes && t.x[pass].suitsIntegers && t.y[pass].suitsIntegers
}

// fitsIn16Bits reports whether the table is within the limits above.
func (t *table) fitsIn16Bits() bool {
	if t.taps > maxIntegerTaps {
		return false
	}
	count := len(t.first)
	for j := range count {
		var gain float64
		for tap := range t.taps {
			gain += math.Abs(float64(t.weights[tap*count+j]))
		}
		if gain > maxIntegerGain {
			return false
		}
	}
	return true
}

// pairTable is a table in fixed point, for an instruction that multiplies two neighbouring samples at a time. It is
// laid out like a table, except that first counts pairs of samples, and each of its taps has two weights.
type pairTable struct {
	first   []int32
	weights [][2]int16
	// pairs is the number of taps.
	pairs int
}

func (t *table) pairUp() *pairTable {
	count := len(t.first)
	p := &pairTable{first: make([]int32, count), weights: make([][2]int16, (t.taps/2+1)*count)}
	for j, first := range t.first {
		p.first[j] = first / 2
		// Rounding the running sum, and not each weight, makes the weights add up to exactly 1.
		var sum, roundedSum float64
		for tap := range t.taps {
			sum += float64(t.weights[tap*count+j])
			rounded := math.Round(sum*integerOne) - roundedSum
			roundedSum += rounded
			if rounded == 0 {
				continue
			}
			place := int(first%2) + tap
			p.weights[place/2*count+j][place%2] = int16(rounded)
			p.pairs = max(p.pairs, place/2+1)
		}
	}
	p.weights = p.weights[:p.pairs*count]
	return p
}

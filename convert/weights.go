package convert

import (
	"math"
	"slices"
	"sync"
)

// axis describes the resampling of one plane along one direction. It is also the key of that resampling's table.
type axis struct {
	// Output j of count is centred on sample centre + j×scale, where sample i is centred on i.
	centre, scale float64
	count         int
	// Samples low to high−1 may be read.
	low, high int
	filter    Filter
	antialias bool
	// tieDown makes Nearest take the earlier of two equally near samples.
	tieDown bool
}

// table holds the filter's weights for an axis. Output j is the sum, over t < taps, of weights[t×count+j] times sample
// first[j]+t. first never decreases, and every tap is on a sample that may be read, so kernels need no clamping.
type table struct {
	first   []int32
	weights []float32
	taps    int
	// isCopy is set if output j is sample first[0]+j.
	isCopy bool
	// suitsIntegers is set if the weights can be applied in 16-bit integers. Only then may inPairs be called.
	suitsIntegers bool
	inPairs       func() *pairTable
}

func (a axis) table() *table {
	starts, rows := make([]int, a.count), make([][]float64, a.count)
	for j := range a.count {
		starts[j], rows[j] = a.window(a.centre + float64(j)*a.scale)
	}
	// Going backwards keeps first from decreasing, and finds the taps that cover every window from there.
	t := &table{first: make([]int32, a.count)}
	earliest := a.high
	for j, start := range slices.Backward(starts) {
		earliest = min(earliest, start)
		t.first[j] = int32(earliest)
		t.taps = max(t.taps, start+len(rows[j])-earliest)
	}
	t.weights = make([]float32, t.taps*a.count)
	for j, row := range rows {
		// Near the end, the taps start earlier so that the last of them is still on a sample.
		t.first[j] = min(t.first[j], int32(a.high-t.taps))
		for i, weight := range row {
			t.weights[(starts[j]-int(t.first[j])+i)*a.count+j] = float32(weight)
		}
	}
	t.isCopy = t.taps == 1 && a.scale == 1 && int(t.first[a.count-1]-t.first[0]) == a.count-1
	t.suitsIntegers = t.fitsIn16Bits()
	t.inPairs = sync.OnceValue(t.pairUp)
	return t
}

// window returns the weights of the output at centre, which sum to 1, and the sample that the first weight applies to.
func (a axis) window(centre float64) (start int, weights []float64) {
	const negligible = 1e-9
	clamp := func(i int) int { return min(max(i, a.low), a.high-1) }
	nearest := int(math.Floor(centre + 0.5 + negligible))
	if a.tieDown {
		nearest = int(math.Floor(centre + 0.5 - negligible))
	}
	if a.filter == Nearest {
		return clamp(nearest), []float64{1}
	}

	weight, reach := a.kernel()
	from, to := int(math.Ceil(centre-reach)), int(math.Floor(centre+reach))
	start = clamp(from)
	weights = make([]float64, clamp(to)-start+1)
	var sum float64
	for i := from; i <= to; i++ {
		// With antialiasing, taps beyond an edge are left out, as in Pillow. Without it they repeat the edge, as in OpenCV.
		if i != clamp(i) && a.antialias {
			continue
		}
		if w := weight(float64(i) - centre); math.Abs(w) > negligible {
			weights[clamp(i)-start] += w
			sum += w
		}
	}
	// So small a sum means that the output is centred well outside the samples.
	if sum < 0.1 {
		return clamp(nearest), []float64{1}
	}
	for weights[0] == 0 {
		start++
		weights = weights[1:]
	}
	for weights[len(weights)-1] == 0 {
		weights = weights[:len(weights)-1]
	}
	for i := range weights {
		weights[i] /= sum
	}
	return start, weights
}

// kernel returns the filter as a function of the distance in samples, and the distance beyond which the filter is zero.
func (a axis) kernel() (weight func(float64) float64, reach float64) {
	if a.filter == Area {
		overlap := func(x float64) float64 {
			return max(min(x+0.5, a.scale/2)-max(x-0.5, -a.scale/2), 0) / min(a.scale, 1)
		}
		return overlap, (a.scale + 1) / 2
	}
	if a.filter == Gaussian && a.antialias && a.scale > 1 {
		return blurredTriangle((a.scale - 1) / 2)
	}
	// Without antialiasing the filters have OpenCV's parameters, and with it they have Pillow's.
	width, sharpness, lobes := 1.0, -0.75, 4.0
	if a.antialias {
		width, sharpness, lobes = max(a.scale, 1), -0.5, 3
	}
	var (
		shape  func(x float64) float64
		radius float64
	)
	switch a.filter {
	case Bicubic:
		shape = func(x float64) float64 { return keys(x, sharpness) }
		radius = 2
	case Lanczos:
		shape = func(x float64) float64 { return sinc(x) * sinc(x/lobes) }
		radius = lobes
	default:
		shape = func(x float64) float64 { return 1 - x }
		radius = 1
	}
	return func(x float64) float64 { return shape(math.Abs(x) / width) }, radius * width
}

// blurredTriangle is the filter that equals a Gaussian blur of the samples, followed by linear interpolation.
func blurredTriangle(sigma float64) (weight func(float64) float64, reach float64) {
	radius := math.Ceil(3 * sigma)
	blur := func(distance float64) float64 {
		if distance > radius {
			return 0
		}
		return math.Exp(-distance * distance / (2 * sigma * sigma))
	}
	return func(x float64) float64 {
		whole, fraction := math.Modf(math.Abs(x))
		return (1-fraction)*blur(whole) + fraction*blur(whole+1)
	}, radius + 1
}

// keys is Keys' cubic convolution kernel, for x from 0 to 2.
func keys(x, a float64) float64 {
	if x < 1 {
		return ((a+2)*x-(a+3))*x*x + 1
	}
	return a * (x - 1) * (x - 2) * (x - 2)
}

func sinc(x float64) float64 {
	if x == 0 {
		return 1
	}
	return math.Sin(math.Pi*x) / (math.Pi * x)
}

// maxCachedTables bounds a tableCache when a stream asks for ever different crops.
const maxCachedTables = 512

// tableCache keeps the tables of the axes that were used lately. The zero value is empty, and safe for concurrent use.
type tableCache struct {
	mu     sync.Mutex
	tables map[axis]*table
}

func (c *tableCache) get(a axis) *table {
	c.mu.Lock()
	defer c.mu.Unlock()
	if cached, ok := c.tables[a]; ok {
		return cached
	}
	if c.tables == nil || len(c.tables) >= maxCachedTables {
		c.tables = map[axis]*table{}
	}
	c.tables[a] = a.table()
	return c.tables[a]
}

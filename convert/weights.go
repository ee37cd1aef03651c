package convert

import (
	"math"
	"slices"
	"sync"
)

// axis is one plane's resampling along one direction.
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

// table gives output j as the sum over t < taps of weights[t×count+j] × sample first[j]+t.
// first never falls, and no tap is outside the samples that may be read, so kernels need no clamping.
type table struct {
	first   []int32
	weights []float32
	taps    int
	// isCopy is set if output j is sample first[0]+j.
	isCopy bool
	// inPairs returns nil if 16-bit integers cannot serve.
	inPairs func() *pairTable
}

func (a axis) table() *table {
	starts, rows := make([]int, a.count), make([][]float64, a.count)
	for j := range a.count {
		starts[j], rows[j] = a.window(a.centre + float64(j)*a.scale)
	}
	t := &table{first: make([]int32, a.count)}
	earliest := a.high
	for j, start := range slices.Backward(starts) {
		earliest = min(earliest, start)
		t.first[j], t.taps = int32(earliest), max(t.taps, start+len(rows[j])-earliest)
	}
	t.weights = make([]float32, t.taps*a.count)
	for j, row := range rows {
		t.first[j] = min(t.first[j], int32(a.high-t.taps))
		for i, weight := range row {
			t.weights[(starts[j]-int(t.first[j])+i)*a.count+j] = float32(weight)
		}
	}
	t.isCopy = t.taps == 1 && a.scale == 1 && int(t.first[a.count-1]-t.first[0]) == a.count-1
	t.inPairs = sync.OnceValue(t.pairUp)
	return t
}

// window returns the weights of one output, which sum to 1, and the sample that they start at.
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
		// At an edge, Pillow leaves out what is beyond it, and OpenCV repeats it.
		if w := weight(float64(i) - centre); math.Abs(w) > negligible && (i == clamp(i) || !a.antialias) {
			weights[clamp(i)-start] += w
			sum += w
		}
	}
	if sum < 0.1 { // centred well outside the samples
		return clamp(nearest), []float64{1}
	}
	for weights[0] == 0 {
		start, weights = start+1, weights[1:]
	}
	for weights[len(weights)-1] == 0 {
		weights = weights[:len(weights)-1]
	}
	for i := range weights {
		weights[i] /= sum
	}
	return start, weights
}

// kernel returns the weight at a distance in samples, and the distance beyond which it is zero.
func (a axis) kernel() (weight func(float64) float64, reach float64) {
	if a.filter == Area {
		return func(x float64) float64 {
			return max(min(x+0.5, a.scale/2)-max(x-0.5, -a.scale/2), 0) / min(a.scale, 1)
		}, (a.scale + 1) / 2
	}
	// With antialiasing these are Pillow's shapes, and without it OpenCV's.
	width, sharpness, lobes := 1.0, -0.75, 4.0
	if a.antialias {
		width, sharpness, lobes = max(a.scale, 1), -0.5, 3
	}
	shape, radius := func(x float64) float64 { return 1 - x }, 1.0
	if a.filter == Bicubic {
		shape, radius = func(x float64) float64 { return keys(x, sharpness) }, 2
	}
	if a.filter == Lanczos {
		shape, radius = func(x float64) float64 { return sinc(x) * sinc(x/lobes) }, lobes
	}
	return func(x float64) float64 { return shape(math.Abs(x) / width) }, radius * width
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

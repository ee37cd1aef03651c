package motion

import (
	"image"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/base/pixel"
	"github.com/vidinfer/vidinfer/internal/surface/planes"
	"github.com/vidinfer/vidinfer/internal/testutil/devicetest"
	"github.com/vidinfer/vidinfer/interop"
)

func pick[T any](random *rand.Rand, options ...T) T { return options[random.IntN(len(options))] }

var everySearch = []Search{Pyramid, Diamond, Window2x2, Window4x4, Window16x12}

func randomConfig(random *rand.Rand) Config {
	c := Config{
		Block:            pick(random, Block16, Block16, Block8, Block4, BlockAuto),
		Search:           pick(random, Pyramid, Pyramid, Diamond, Window2x2, Window4x4, Window16x12),
		Subpel:           pick(random, Integer, Half, Quarter),
		Metric:           pick(random, SAD, SAD, Haar),
		Penalty:          pick(random, NoPenalty, LowPenalty, NormalPenalty, HighPenalty),
		CostUnit:         pick(random, 1, 2, 4, 8),
		Weight:           pick(random, 0, 16, 21, 32, 43, 48),
		BackwardPenalty:  random.IntN(30),
		ReferencePenalty: random.IntN(30),
		ShapePenalty:     map[Shape]int{Shape(random.IntN(7)): random.IntN(50)},
		NoScenes:         random.IntN(4) == 0,
	}
	if c.Block == BlockAuto && random.IntN(2) == 0 {
		c.Shapes = []Shape{Shape(random.IntN(7)), Shape(random.IntN(7))}
	}
	// These combinations are slow in Go, and run no code that the smaller window does not.
	if c.Search == Window16x12 && (c.Block == BlockAuto || c.Metric == Haar) {
		c.Search = Window4x4
	}
	return c
}

// randomPictures returns pictures of a moving scene, all stored in the same awkward way. Quantised levels make costs
// tie, and extreme contrast tests for overflow.
func randomPictures(random *rand.Rand, count int) (pictures []Picture) {
	coin := func() bool { return random.IntN(2) == 0 }
	rare := pick(random, interop.TP10, interop.UYVY, interop.NV21, interop.MIPI10, interop.MIPI12)
	format := pick(random,
		interop.NV12, interop.NV12, interop.P010, interop.YUV420P, "yuv422p10le", interop.RGB24, interop.Gray8, rare)
	extraBits := pixel.Layouts[string(format)].Depth - 8
	width, height, scene := 3+random.IntN(70), 3+random.IntN(50), texture(random.Uint64())
	turn, quantum, contrast := interop.Orientation{}, pick(random, 1, 1, 64), pick(random, 1.0, 1, 9)
	if random.IntN(3) == 0 {
		turn = interop.Orientation{Transpose: coin(), FlipX: coin(), FlipY: coin()}
	}
	crop := image.Rect(random.IntN(2), random.IntN(2), width, height)
	interlaced, asFields := random.IntN(4) == 0, random.IntN(5) == 0
	for range count {
		still := shifted(scene, random.NormFloat64()*2, random.NormFloat64()*2)
		object := shifted(scene, random.NormFloat64()*9, 0)
		frame := planes.Paint(format, width, height, pick(random, 0, 6, 16), func(c, x, y int) int {
			level := still(float64(x+9*c), float64(y))
			if x > 30 && y > 14 {
				level = object(float64(x), float64(y))
			}
			return clamp(int(128+contrast*(level-128)), 0, 255) / quantum * quantum << extraBits
		})
		frame.Crop, frame.Orientation = crop, turn
		frame.FirstField, frame.FirstFieldOnly = pick(random, interop.TopField, interop.BottomField), interlaced
		if random.IntN(4) == 0 {
			frame.ROI = image.Rect(random.IntN(frame.Size().X), random.IntN(frame.Size().Y), 99, 99)
		}
		pictures = append(pictures, Picture{Frame: frame})
		if asFields {
			pictures[len(pictures)-1].Field = frame.FirstField
		}
	}
	return pictures
}

func randomVector(random *rand.Rand) Vector {
	reach := pick(random, 20, 20, 2000)
	return Vector{int16(random.IntN(2*reach) - reach), int16(random.IntN(2*reach) - reach)}
}

func TestKernelsAgreeWithTheReferenceToTheBit(t *testing.T) {
	reference := devicetest.Open(t, "go")
	fields, intras := devicetest.Answers[found]{}, devicetest.Answers[[]any]{}
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for seed := uint64(0); seed < devicetest.Cases(120, uint64(len(everySearch))) && device.Kind() != interop.Go; seed++ {
			random := rand.New(rand.NewPCG(seed, 5))
			config, p := randomConfig(random), randomPictures(random, 4)
			if testing.Short() { // so few cases would miss a search by chance, and scenes cost more than all the rest
				config.Search, config.NoScenes = everySearch[int(seed)%len(everySearch)], seed > 0
			}
			size := p[0].size()
			forward, backward := pick(random, 1, 1, 2), pick(random, 0, 0, 1)
			requests := []Request{{p[0], p[1 : 1+forward], p[3 : 3+backward], nil}, {p[3], p[:forward], p[2 : 2+backward], nil}}
			if testing.Short() && seed > 0 { // one case is enough to place a second request in the buffers
				requests = requests[:1]
			}
			for range pick(random, 0, 0, 1, 2) * ((size.X + 15) / 16) * ((size.Y + 15) / 16) {
				for i := range requests {
					requests[i].Predictors = append(requests[i].Predictors, randomVector(random))
				}
			}
			want := fields.Get(seed, func() found { return estimate(t, reference, config, requests...) })
			require.Equal(t, want, estimate(t, device, config, requests...), "seed %d: %+v", seed, config)

			if testing.Short() && seed%2 == 0 { // the two other cases have both metrics
				continue
			}
			intraOn := func(device *interop.Device) []any {
				modes, costs := intra(t, device, config.Metric, p[0], p[1])
				return []any{modes, costs}
			}
			wantIntra := intras.Get(seed, func() []any { return intraOn(reference) })
			require.Equal(t, wantIntra, intraOn(device), "intra, seed %d", seed)

			config = Config{Block: pick(random, Block16, Block8), Metric: config.Metric, Weight: 21}
			side, request := config.Block.Side(), Request{Current: p[0], Forward: p[1:3], Backward: p[3:]}
			skips := make([]Skip, 2*((size.X+side-1)/side)*((size.Y+side-1)/side))
			for i := range skips {
				references := pick(random, [2]uint8{0, 0}, [2]uint8{1, NoReference}, [2]uint8{NoReference, 0})
				skips[i] = Skip{randomVector(random), randomVector(random), references[0], references[1]}
			}
			wantCosts := check(t, reference, config, request, skips)
			require.Equal(t, wantCosts, check(t, device, config, request, skips), "skips, seed %d", seed)
		}
	})
}

// A CPU searches sixteen blocks of a row at once, which the small random pictures never fill.
func TestKernelsAgreeWithTheReferenceAcrossAWidePicture(t *testing.T) {
	var (
		requests []Request
		configs  []Config
		want     []any
	)
	reference := devicetest.Open(t, "go")
	for seed := range devicetest.Cases(6, 0) {
		random := rand.New(rand.NewPCG(seed, 19))
		scene, width := texture(seed), 540+random.IntN(60)
		panned := shifted(scene, random.NormFloat64()*30, random.NormFloat64()*5)
		moved := over(panned, texture(9), image.Rect(230, 10, 290, 50))
		if seed == 0 { // every SAD is as large as it can be
			scene, moved = func(_, _ float64) float64 { return 0 }, func(_, _ float64) float64 { return 255 }
		}
		request := after(grey(width, 70, scene), grey(width, 70, lit(moved, 1, pick(random, 0.0, 0, 30))))
		request.Current.Frame.ROI = pick(random, image.Rectangle{}, image.Rect(250, 20, 530, 60))
		config := Config{
			Subpel:  pick(random, Quarter, Quarter, Half, Integer),
			Penalty: pick(random, NormalPenalty, HighPenalty, NoPenalty),
		}
		requests = append(requests, request)
		configs = append(configs, config)
		want = append(want, estimate(t, reference, config, request))
	}
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		for i := 0; i < len(want) && device.Kind() != interop.Go; i++ {
			require.Equal(t, want[i], estimate(t, device, configs[i], requests[i]), "seed %d", i)
		}
	})
}

// Random pictures keep their light, so they never make the kernels search again from the drift.
func TestSceneKernelsAgreeWithTheReferenceWhenTheLightChanges(t *testing.T) {
	scene, box := texture(6), image.Rect(48, 16, 96, 64)
	previous := over(scene, texture(2), box)
	current := lit(over(shifted(scene, 21, -6), texture(2), box), 1, 50)
	request := after(grey(136, 90, previous), grey(136, 90, current))
	want := estimate(t, devicetest.Open(t, "go"), Config{}, request)
	devicetest.Each(t, func(t *testing.T, device *interop.Device) {
		require.Equal(t, want, estimate(t, device, Config{}, request))
	})
}

func TestKernelsBuildForOtherVendors(t *testing.T) {
	devicetest.BuildForOtherVendors(t, program, imageProgram)
}

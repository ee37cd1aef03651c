package events_test

import (
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/interop"
	"github.com/vidinfer/vidinfer/stages/events"
	"github.com/vidinfer/vidinfer/stages/infer"
)

const (
	door = "door=400,0,400,432"
	desk = "desk=500,0,768,0,768,432,500,432"
)

// path gives the place of a track's feet at a time. NaN stands for out of sight.
type path func(seconds float64) (x, y float64)

// scene plays tracks of 100×250 boxes to a detector, with a tracker that gives a track up after its lifetime.
type scene struct {
	*events.Detector
	rate, lifetime float64
	isLive         bool
	frames, gaps   int
	lastSeen       map[int]float64
	found          []events.Event
	// delays holds how long after its frame each event was given.
	delays []time.Duration
}

func rulesOf(t testing.TB, shapes ...string) events.Rules {
	var lines, zones []string
	for _, text := range shapes {
		if strings.Count(text, ",") == 3 {
			lines = append(lines, text)
		} else {
			zones = append(zones, text)
		}
	}
	rules, err := events.ParseRules(lines, zones)
	require.NoError(t, err)
	return rules
}

func newScene(t testing.TB, rate float64, shapes ...string) *scene {
	detector, err := events.NewDetector(events.Config{Rules: rulesOf(t, shapes...)})
	require.NoError(t, err)
	return &scene{Detector: detector, rate: rate, lifetime: 2, lastSeen: map[int]float64{}}
}

// play shows the frames up to and including a time.
func (s *scene) play(until float64, paths ...path) *scene {
	for ; float64(s.frames)/s.rate <= until; s.frames++ {
		now := float64(s.frames) / s.rate
		stamp := interop.Stamp{Source: "a", Number: s.frames, Time: time.Duration(math.Round(now * 1e9)), GapsSoFar: s.gaps}
		if s.isLive {
			stamp.Received = time.Unix(1, 0).Add(stamp.Time)
		}
		inference := &infer.Inference{Frame: &interop.Frame{Stamp: stamp, Surface: interop.Surface{Width: 768, Height: 432}}}
		for i, feetAt := range paths {
			if x, y := feetAt(now); !math.IsNaN(x) {
				box := infer.Box{x - 50, y - 250, x + 50, y}
				inference.Detections = append(inference.Detections, infer.Detection{Track: i + 1, Box: box})
				s.lastSeen[i+1] = now
			} else if last, isKnown := s.lastSeen[i+1]; isKnown && now-last > s.lifetime {
				inference.Ended = append(inference.Ended, i+1)
				delete(s.lastSeen, i+1)
			}
		}
		for _, event := range s.Update(inference) {
			s.found = append(s.found, event)
			s.delays = append(s.delays, stamp.Time-event.Time)
		}
	}
	return s
}

// story ends the input, and words its events.
func (s *scene) story() string {
	s.found = append(s.found, s.End()...)
	var parts []string
	for _, e := range s.found {
		text := fmt.Sprint(e.Kind, " ", e.Line, e.Zone, " ", e.Direction, " ", e.Time.Seconds())
		if e.Kind == events.Exit {
			text += fmt.Sprint(" after ", e.Dwell.Seconds())
		}
		parts = append(parts, strings.Join(strings.Fields(text), " "))
	}
	return strings.Join(parts, ", ")
}

// through moves through places at an even pace, one place each second, and then stays.
func through(places ...[2]float64) path {
	return func(seconds float64) (x, y float64) {
		i := min(int(seconds), len(places)-1)
		from, to, part := places[i], places[min(i+1, len(places)-1)], seconds-math.Floor(seconds)
		return from[0] + part*(to[0]-from[0]), from[1] + part*(to[1]-from[1])
	}
}

func along(xs ...float64) path {
	var places [][2]float64
	for _, x := range xs {
		places = append(places, [2]float64{x, 380})
	}
	return through(places...)
}

func hidden(p path, after, before float64) path {
	return func(seconds float64) (x, y float64) {
		if seconds > after && seconds < before {
			return math.NaN(), 0
		}
		return p(seconds)
	}
}

func jittering(p path, random *rand.Rand, pixels float64) path {
	return func(seconds float64) (x, y float64) {
		x, y = p(seconds)
		return x + pixels*(2*random.Float64()-1), y + pixels*(2*random.Float64()-1)
	}
}

func TestThereAndBackAtAnyRate(t *testing.T) {
	for _, rate := range []float64{25, 10, 2, 1} {
		s := newScene(t, rate, door, desk).play(8, along(200, 300, 400, 500, 600, 500, 400, 300, 200))
		assert.Equal(t, "start 0, cross door forward 2, enter desk 3, exit desk 5 after 2, cross door backward 6, end 8",
			s.story(), "%v frames/s", rate)
		counts := s.Counts()
		assert.Equal(t, [4]int{1, 1, 0, 1},
			[4]int{counts.Lines[0].Forward, counts.Lines[0].Backward, counts.Zones[0].Inside, counts.Zones[0].Entered})
	}
}

func TestStories(t *testing.T) {
	const horseshoe = "u=100,260,700,260,700,420,500,420,500,320,300,320,300,420,100,420"
	oneBadBox := func(seconds float64) (x, y float64) {
		if seconds == 2 {
			return 600, 380
		}
		return 350, 380
	}
	for name, c := range map[string]struct {
		rate   float64
		shapes []string
		path   path
		want   string
	}{
		"past a line's end": {25, []string{"door=400,0,400,300"}, along(300, 500), "start 0, end 4"},
		"around it, and back through": {
			25,
			[]string{"door=400,0,400,300"},
			through([2]float64{300, 380}, [2]float64{500, 380}, [2]float64{500, 280}, [2]float64{400, 280},
				[2]float64{300, 280}),
			"start 0, cross door backward 3, end 4",
		},
		"starts inside": {25, []string{desk}, along(600, 600, 500, 400), "start 0, enter desk 0, exit desk 2 after 2, end 4"},
		"ends inside":   {25, []string{desk}, along(400, 500, 600), "start 0, enter desk 1, exit desk 4 after 3, end 4"},
		"stops just inside": {
			25, []string{desk}, along(400, 500, 510), "start 0, enter desk 1, exit desk 4 after 3, end 4",
		},
		"a concave zone": {
			25,
			[]string{horseshoe},
			along(200, 300, 400, 500, 600),
			"start 0, enter u 0, exit u 1 after 1, enter u 3, exit u 4 after 1, end 4",
		},
		"a zone narrower than the margin": {
			25,
			[]string{"strip=400,0,412,0,412,432,400,432"},
			along(388, 400, 412, 450),
			"start 0, enter strip 1, exit strip 2 after 1, end 4",
		},
		"feet on the picture's border": {
			25,
			[]string{"door=400,0,400,431", "desk=500,0,767,0,767,431,500,431"},
			through([2]float64{300, 432}, [2]float64{400, 432}, [2]float64{500, 432}, [2]float64{600, 432}),
			"start 0, cross door forward 1, enter desk 2, exit desk 4 after 2, end 4",
		},
		"vanishes just past a line": {
			25, []string{door}, hidden(along(390, 400, 410), 2, 9), "start 0, cross door forward 1, end 2",
		},
		"one bad box": {25, []string{door, desk}, oneBadBox, "start 0, end 4"},
		"crosses out of sight": {
			25, []string{door}, hidden(along(300, 380, 480), 1, 2), "start 0, cross door forward 1, end 4",
		},
		"hides inside": {
			25, []string{desk}, hidden(along(600), 1, 2.5), "start 0, enter desk 0, exit desk 4 after 4, end 4",
		},
		"vanishes inside": {
			25, []string{desk}, hidden(along(600), 1, 9), "start 0, enter desk 0, exit desk 1 after 1, end 1",
		},
		"two lines in one step": {
			1,
			[]string{door, "gate=380,0,380,432"},
			along(100, 450),
			"start 0, cross gate forward 1, cross door forward 1, end 4",
		},
		"upwards": {
			25,
			[]string{"kerb=0,300,768,300"},
			through([2]float64{9, 400}, [2]float64{9, 300}, [2]float64{9, 200}),
			"start 0, cross kerb forward 1, end 4",
		},
	} {
		assert.Equal(t, c.want, newScene(t, c.rate, c.shapes...).play(4, c.path).story(), name)
	}
}

func TestJitterIsNoEvent(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, rate := range []float64{25, 20, 15, 10, 5, 2} {
		for _, x := range []float64{400, 500} {
			s := newScene(t, rate, door, desk).play(60, jittering(along(x), random, 15))
			assert.Equal(t, "start 0, end 60", s.story())
		}
		// The track waits on the line, and then goes on.
		s := newScene(t, rate, door).play(8, jittering(along(300, 400, 400, 400, 400, 400, 500), random, 15))
		assert.Regexp(t, `^start 0, cross door forward [45][.\d]*, end 8$`, s.story())
	}
}

func TestEventsWaitOnlyForWhatIsUndecided(t *testing.T) {
	walker := along(200, 300, 400, 500)
	alone := newScene(t, 25, door)
	alone.isLive = true
	alone.play(4, walker)
	assert.Equal(t, []time.Duration{0, 240 * time.Millisecond}, alone.delays)

	for _, c := range []struct {
		isLive   bool
		lifetime float64
		want     string
		maxDelay time.Duration
	}{
		{true, 2, "start 0, start 0, end 1, cross door forward 2, end 30", 2100 * time.Millisecond},
		{false, 10, "start 0, start 0, end 1, cross door forward 2, end 30", 10 * time.Second},
		{false, 99, "start 0, start 0, end 1, cross door forward 2, end 30", events.DefaultTimeout},
		// The end comes too late for its place in the order.
		{true, 10, "start 0, start 0, cross door forward 2, end 2, end 30", events.DefaultMaxDelay},
	} {
		s := newScene(t, 25, door)
		s.isLive, s.lifetime = c.isLive, c.lifetime
		assert.Equal(t, c.want, s.play(30, walker, hidden(along(100), 1, 99)).story())
		cross := slices.IndexFunc(s.found, func(e events.Event) bool { return e.Kind == events.Cross })
		assert.LessOrEqual(t, s.delays[cross], c.maxDelay)
	}
}

func TestAGapEndsTracks(t *testing.T) {
	s := newScene(t, 1, desk).play(1, along(600))
	s.gaps++
	assert.Equal(t, "start 0, enter desk 0, exit desk 1 after 1, end 1, start 2, enter desk 2, exit desk 3 after 1, end 3",
		s.play(3, along(600)).story())
}

func TestRulesChangeWhileTracksGoOn(t *testing.T) {
	s := newScene(t, 1, door, desk, "old=550,0,700,0,700,432,550,432").play(1, along(600))
	require.Error(t, s.SetRules(events.Rules{Zones: []events.Zone{{Name: "none"}}}))
	wider := "desk=450,0,768,0,768,432,450,432"
	require.NoError(t, s.SetRules(rulesOf(t, "door=700,0,700,432", "new=550,0,700,0,700,432,550,432", wider)))
	assert.Equal(t, "start 0, enter desk 0, enter old 0, exit old 1 after 1, enter new 2, "+
		"exit new 3 after 1, exit desk 3 after 3, end 3", s.play(3, along(600)).story())
	assert.Equal(t, 1, s.Counts().Zones[1].Entered)
}

// Whatever tracks do, their events are in order of time, and tell a story that is possible.
func TestRandomWalksGiveConsistentEvents(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := newScene(t, []float64{1, 5, 25}[seed%3], door, desk, "star=100,100,400,200,700,100,400,430")
		s.isLive, s.lifetime = seed%2 == 0, 5*random.Float64()
		var paths []path
		for range 6 {
			places := make([][2]float64, 20)
			for i := range places {
				places[i] = [2]float64{768 * random.Float64(), 432 * random.Float64()}
			}
			from := 15 * random.Float64()
			paths = append(paths, hidden(jittering(through(places...), random, 10), from, from+6*random.Float64()))
		}
		s.play(20, paths...).story()

		isOpen, wasForward := map[string]bool{}, map[int]bool{}
		for i, e := range s.found {
			require.GreaterOrEqual(t, e.Time, s.found[max(i-1, 0)].Time, "seed %d", seed)
			require.GreaterOrEqual(t, e.Dwell, time.Duration(0))
			key := fmt.Sprint(e.Track, e.Zone)
			require.Equal(t, e.Kind != events.Start, isOpen[fmt.Sprint(e.Track)], "seed %d: %v", seed, e)
			switch e.Kind {
			case events.Cross:
				was, hasCrossed := wasForward[e.Track]
				wasForward[e.Track] = e.Direction == events.Forward
				require.True(t, !hasCrossed || was != wasForward[e.Track], "seed %d: %v", seed, e)
			case events.Start, events.Enter:
				require.False(t, isOpen[key], "seed %d: %v", seed, e)
				isOpen[key] = true
			default:
				require.True(t, isOpen[key], "seed %d: %v", seed, e)
				delete(isOpen, key)
			}
			if e.Kind == events.End {
				delete(wasForward, e.Track)
			}
		}
		require.Empty(t, isOpen)
	}
}

func TestMalformedShapesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"a=1,2,3,4,5":                 `zone "a": it has 5 numbers`,
		"a=1,2,3,4":                   `zone "a": it needs at least 3 corners, and has 2`,
		"a=":                          `zone "a": it needs at least 3 corners, and has 0`,
		"a=0,0,9,NaN,9,9":             `zone "a": NaN is not a place`,
		"a=0,0,9,Inf,9,9":             `zone "a": +Inf is not a place`,
		"a=0,0,9,x,9,9":               `zone "a": "x" is not a number`,
		"a=0,0,5,5,9,9":               `zone "a": it has no area`,
		"a=5,5,5,5,5,5":               `zone "a": it has no area`,
		"a=0,0,9,9,9,0,0,9":           `zone "a": its outline crosses itself`,
		"a=0.1,0.1,0.9,0.1,0.5,0.9":   `zone "a": it lies within one pixel`,
		"=0,0,9,0,9,9":                `zone "": it needs a name`,
		"a\n\xffb=0,0,9,0,9,9":        `its name is not plain text`,
		"0,0,9,0,9,9":                 `zone "0,0,9,0,9,9": want NAME=`,
		"a=0,0,9,0,9,9 a=0,0,8,0,8,8": `zone "a": the name is given twice`,
	} {
		_, err := events.ParseRules(nil, strings.Split(text, " "))
		assert.ErrorContains(t, err, want)
	}
	for text, want := range map[string]string{"a=3,3,3,3": "the same point", "a=1,2,3,4,5,6": "it needs 2 points"} {
		_, err := events.ParseRules([]string{text}, nil)
		assert.ErrorContains(t, err, want)
	}

	size := image.Pt(100, 100)
	for _, outside := range []string{"a=100,0,200,0,200,100,100,100", "a=90,-20,120,10", "a=-9,50,-9,-9,50,-9,-50,-50"} {
		assert.ErrorContains(t, rulesOf(t, outside).CheckSize(size), `"a": it lies outside the picture, which is 100x100`)
	}
	for _, inside := range []string{"a=-9,-9,200,-9,200,200,-9,200,-9,-9", "a=-9,50,200,50", "a=0,0,100,0,100,0,50,9"} {
		assert.NoError(t, rulesOf(t, inside).CheckSize(size))
	}
}

func BenchmarkCrowd(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	var shapes []string
	for i := range 50 {
		x, y := 70*(i%10), 80*(i/10)
		shapes = append(shapes, fmt.Sprintf("l%d=%d,%d,%d,%d", i, x, y, x+60, y+70),
			fmt.Sprintf("z%d=%d,%d,%d,%d,%d,%d,%d,%d", i, x, y, x+60, y, x+60, y+70, x, y+70))
	}
	var paths []path
	for range 1000 {
		y, phase := 432*random.Float64(), 7*random.Float64()
		paths = append(paths, func(seconds float64) (float64, float64) { return 384 + 380*math.Sin(seconds/5+phase), y })
	}
	s := newScene(b, 25, shapes...)
	for b.Loop() {
		s.play(float64(s.frames)/s.rate, paths...)
		s.found, s.delays = nil, nil
	}
}

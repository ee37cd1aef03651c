package tile

import (
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/stages/infer"
)

const threshold = 0.3

func found(score float64, box infer.Box) infer.Detection {
	return infer.Detection{Class: infer.Class{Score: score}, Box: box}
}

// look is a perfect detector, which gives what an area shows of each object.
func look(area image.Rectangle, objects []infer.Box) View {
	view := View{Area: area}
	for _, box := range objects {
		if shown := box.Intersect(infer.BoxOf(area)); shown.Area() > 0 {
			view.Detections = append(view.Detections, found(0.9, shown))
		}
	}
	return view
}

func lookAtEach(tiles []image.Rectangle, objects []infer.Box) (views []View) {
	for _, area := range tiles {
		views = append(views, look(area, objects))
	}
	return views
}

func boxesOf(detections []infer.Detection) (boxes []infer.Box) {
	for _, d := range detections {
		boxes = append(boxes, d.Box)
	}
	return boxes
}

// crowd returns rows of people whose boxes overlap their neighbours'.
func crowd(random *rand.Rand, size image.Point, width float64) (people []infer.Box) {
	for y := 0.0; y+3*width < float64(size.Y); y += 1.7 * width {
		for x := 0.0; x+2*width < float64(size.X); x += 0.7 * width {
			left, top := x+random.Float64()*width/5, y+random.Float64()*width/2
			people = append(people, infer.Box{left, top, left + width, top + 2*width})
		}
	}
	return people
}

func TestAnObjectOfAnySizeIsFoundOnce(t *testing.T) {
	random, frame := rand.New(rand.NewPCG(2, 2)), frameOf(1000, 800)
	for range 500 {
		tiles := cut(t, Grid{Size: image.Pt(300, 300), Overlap: new(float64(random.IntN(3)) / 4)}, frame)
		x, y := 900*random.Float64(), 700*random.Float64()
		size := func() float64 { return 20 + 900*math.Pow(random.Float64(), 2) }
		objects := []infer.Box{{x, y, min(x+size(), 1000), min(y+size(), 800)}}
		for _, whole := range []View{{Area: frame.Region()}, look(frame.Region(), objects)} {
			reported, _ := Merge(whole, lookAtEach(tiles, objects), threshold)
			require.Len(t, reported, 1, objects)
			require.Greater(t, reported[0].Box.IoU(objects[0]), 0.95)
		}
	}
}

func TestNeighboursInACrowdStayApart(t *testing.T) {
	frame := frameOf(800, 600)
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 3))
		people := crowd(random, frame.Size(), 25+35*random.Float64())
		tiles := cut(t, Grid{Size: image.Pt(320, 320)}, frame)
		reported, _ := Merge(View{Area: frame.Region()}, lookAtEach(tiles, people), threshold)
		byCorner := func(a, b infer.Box) int { return slices.Compare(a[:], b[:]) }
		require.Equal(t, slices.SortedFunc(slices.Values(people), byCorner),
			slices.SortedFunc(slices.Values(boxesOf(reported)), byCorner))
	}
}

func TestWeakDetectionsDoNotChangeTheReportedOnes(t *testing.T) {
	frame, random := frameOf(800, 600), rand.New(rand.NewPCG(4, 4))
	isWeak := func(d infer.Detection) bool { return d.Score < threshold }
	for range 10 {
		all := lookAtEach(cut(t, Grid{Size: image.Pt(320, 320)}, frame), crowd(random, frame.Size(), 60))
		var strong []View
		for _, view := range all {
			for i := range view.Detections {
				view.Detections[i].Score = 0.1 + 0.3*random.Float64()
				view.Detections[i].Box[2] += 10 * random.Float64()
			}
			strong = append(strong, View{view.Area, slices.DeleteFunc(slices.Clone(view.Detections), isWeak)})
		}
		want, none := Merge(View{Area: frame.Region()}, strong, threshold)
		reported, weak := Merge(View{Area: frame.Region()}, all, threshold)
		require.Equal(t, want, reported)
		require.Empty(t, none)
		require.NotEmpty(t, weak)
		for _, d := range weak {
			require.True(t, isWeak(d))
			require.False(t, slices.ContainsFunc(reported, func(r infer.Detection) bool { return r.Box.IoU(d.Box) > 0.7 }))
		}
	}
}

// sideBySide merges what two tiles show. They overlap from x = 160 to x = 200.
func sideBySide(whole, left, right []infer.Detection) []infer.Detection {
	tiles := []View{{image.Rect(0, 0, 200, 200), left}, {image.Rect(160, 0, 360, 200), right}}
	reported, _ := Merge(View{image.Rect(0, 0, 360, 200), whole}, tiles, threshold)
	return reported
}

func TestFragmentsGoAndObjectsInFrontStay(t *testing.T) {
	bus := found(0.9, infer.Box{20, 20, 300, 180})
	ofClass := func(index int, box infer.Box) []infer.Detection {
		return []infer.Detection{{Class: infer.Class{Index: index, Score: 0.5}, Box: box}}
	}
	count := func(left, right []infer.Detection) int { return len(sideBySide([]infer.Detection{bus}, left, right)) }
	assert.Equal(t, 1, count(ofClass(0, infer.Box{150, 100, 200, 150}), nil), "a cut part")
	assert.Equal(t, 1, count(ofClass(1, infer.Box{20, 20, 199, 180}), nil), "a part that looks like another class")
	assert.Equal(t, 2, count(ofClass(1, infer.Box{150, 100, 200, 150}), nil), "a passenger at the seam")
	assert.Equal(t, 2, count(ofClass(0, infer.Box{50, 100, 100, 150}), nil), "a small one in front")
	assert.Equal(t, 2, count(ofClass(0, infer.Box{150, 100, 200, 150}), ofClass(0, infer.Box{160, 100, 210, 150})),
		"a small one in front, across the seam")
	assert.NotNil(t, sideBySide(nil, nil, nil), "nil would mean that the model is no detector")
}

func TestKeypointsAndMasksAreJoined(t *testing.T) {
	pieceOf := func(r image.Rectangle, keypoints ...[3]float64) []infer.Detection {
		alpha := &image.Alpha{Pix: slices.Repeat([]byte{255}, r.Dx()*r.Dy()), Stride: r.Dx(), Rect: r}
		d := found(0.8, infer.BoxOf(r))
		d.Keypoints, d.Mask = keypoints, infer.NewMask(image.Pt(360, 200), alpha)
		return []infer.Detection{d}
	}
	left := pieceOf(image.Rect(100, 50, 200, 90), [3]float64{110, 60, 0.9}, [3]float64{199, 60, 0.1})
	right := pieceOf(image.Rect(160, 50, 250, 90), [3]float64{161, 60, 0.2}, [3]float64{240, 60, 0.8})
	merged := sideBySide(nil, left, right)
	require.Len(t, merged, 1)
	assert.Equal(t, infer.Box{100, 50, 250, 90}, merged[0].Box)
	assert.Equal(t, [][3]float64{{110, 60, 0.9}, {240, 60, 0.8}}, merged[0].Keypoints)
	assert.Equal(t, 150*40, merged[0].Mask.Area())
	assert.InDelta(t, 0.1, left[0].Keypoints[1][2], 0, "the views are merged twice, and must not change")
}

func TestRotatedBoxes(t *testing.T) {
	// ship is given along its own axes, and seen in an area.
	ship := func(box infer.Box, area infer.Box) []infer.Detection {
		corners := polygonOf(box).turned(math.Pi / 6)
		d := found(0.8, corners.bounds().Intersect(area))
		d.Corners = corners
		return []infer.Detection{d}
	}
	left, right := infer.Box{0, 0, 200, 200}, infer.Box{160, 0, 360, 200}
	merged := sideBySide(nil, ship(infer.Box{100, 0, 235, 10}, left), ship(infer.Box{186, 0, 300, 10}, right))
	require.Len(t, merged, 1)
	want := ship(infer.Box{100, 0, 300, 10}, union(left, right))[0]
	assert.InDeltaSlice(t, want.Box[:], merged[0].Box[:], 1e-6)
	for i, corner := range want.Corners {
		assert.InDeltaSlice(t, corner[:], merged[0].Corners[i][:], 1e-6)
	}

	one, next := ship(infer.Box{100, 0, 200, 10}, left), ship(infer.Box{100, 11, 200, 21}, left)
	require.Greater(t, one[0].Box.IoU(next[0].Box), minAgreement)
	assert.Len(t, sideBySide(one, next, nil), 2, "they lie side by side")
}

func BenchmarkMerge(b *testing.B) {
	frame := frameOf(3840, 2160)
	for _, width := range []float64{80, 40, 20} {
		people := crowd(rand.New(rand.NewPCG(1, 1)), frame.Size(), width)
		views := lookAtEach(cut(b, Grid{}, frame), people)
		b.Run(fmt.Sprint(len(people), " objects"), func(b *testing.B) {
			for b.Loop() {
				Merge(View{Area: frame.Region()}, views, threshold)
			}
		})
	}
}

func TestDoubles(t *testing.T) {
	list := func(boxes ...infer.Box) (detections []infer.Detection) {
		for _, box := range boxes {
			detections = append(detections, found(0.8, box))
		}
		return detections
	}
	fine := list(infer.Box{32, 32, 38, 38})
	assert.Equal(t, fine, sideBySide(list(infer.Box{30, 30, 40, 40}), fine, nil), "the whole picture's box is coarse")

	pair := list(infer.Box{20, 20, 120, 120}, infer.Box{30, 20, 130, 120})
	assert.Equal(t, pair, sideBySide(pair, pair, nil), "the model holds that there are two")

	objectIn := func(view int, d infer.Detection) object {
		return object{d, pieceGroup{{Detection: &d, view: view, reach: d.Box}}}
	}
	better := found(0.9, infer.Box{30, 20, 120, 120})
	assert.Equal(t, []infer.Detection{better}, withoutLeftovers([]object{objectIn(1, pair[0]), objectIn(2, better)}))
}

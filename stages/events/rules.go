package events

import (
	"cmp"
	"fmt"
	"image"
	"slices"

	"github.com/vidinfer/vidinfer/internal/base/shape"
)

// Line is a segment. A track that passes beyond either end does not cross it. Points are x and y, in the picture's
// pixels.
type Line struct {
	Name     string
	From, To [2]float64
}

// Zone is a polygon, with its corners in order around it. It may be concave.
type Zone struct {
	Name    string
	Corners [][2]float64
}

// Rules are an input's lines and zones.
type Rules struct {
	Lines []Line
	Zones []Zone
}

// ParseRules reads lines of the form NAME=X1,Y1,X2,Y2 and zones of the form NAME=X,Y,X,Y,…, and validates them.
func ParseRules(lines, zones []string) (rules Rules, err error) {
	lineShapes, lineErr := shape.Line.ParseAll(lines)
	zoneShapes, zoneErr := shape.Zone.ParseAll(zones)
	if err := cmp.Or(lineErr, zoneErr); err != nil {
		return rules, err
	}
	for _, s := range lineShapes {
		rules.Lines = append(rules.Lines, Line{s.Name, s.Points[0], s.Points[1]})
	}
	for _, s := range zoneShapes {
		rules.Zones = append(rules.Zones, Zone{s.Name, s.Points})
	}
	return rules, nil
}

// Validate names the first line or zone that is malformed, and says why.
func (r Rules) Validate() error {
	var lines, zones []shape.Shape
	for _, line := range r.Lines {
		lines = append(lines, shape.Shape{Name: line.Name, Points: []shape.Point{line.From, line.To}})
	}
	for _, zone := range r.Zones {
		zones = append(zones, shape.Shape{Name: zone.Name, Points: zone.Corners})
	}
	return cmp.Or(shape.Line.CheckAll(lines), shape.Zone.CheckAll(zones))
}

// CheckSize names the first of valid lines and zones that lies wholly outside a picture of that size. It could give no
// event.
func (r Rules) CheckSize(size image.Point) error {
	return r.checkArea(image.Rectangle{Max: size}, fmt.Sprintf("the picture, which is %dx%d", size.X, size.Y))
}

// CheckRegion is [Rules.CheckSize] for a region of interest, which no box leaves.
func (r Rules) CheckRegion(region image.Rectangle) error {
	from, to := region.Min, region.Max
	return r.checkArea(region, fmt.Sprintf("the region of interest, which is %d,%d,%d,%d", from.X, from.Y, to.X, to.Y))
}

func (r Rules) checkArea(area image.Rectangle, description string) error {
	const outside = "%s %q: it lies outside %s"
	// A shape that only touches the border counts as outside.
	const inset = 0.5
	left, top := float64(area.Min.X)+inset, float64(area.Min.Y)+inset
	right, bottom := float64(area.Max.X)-inset, float64(area.Max.Y)-inset
	corners := []shape.Point{{left, top}, {right, top}, {right, bottom}, {left, bottom}}
	isInArea := func(s shape.Segment) bool {
		return shape.Contains(corners, s.From) || slices.ContainsFunc(slices.Collect(shape.Edges(corners)), s.Meets)
	}
	for _, line := range r.Lines {
		if !isInArea(line.segment()) {
			return fmt.Errorf(outside, shape.Line, line.Name, description)
		}
	}
	for _, zone := range r.Zones {
		edges := slices.Collect(shape.Edges(zone.Corners))
		if !slices.ContainsFunc(edges, isInArea) && !shape.Contains(zone.Corners, corners[0]) {
			return fmt.Errorf(outside, shape.Zone, zone.Name, description)
		}
	}
	return nil
}

func (l Line) segment() shape.Segment { return shape.Segment{From: l.From, To: l.To} }

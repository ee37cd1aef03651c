package canvas

const (
	// minPointScore leaves out the points that a model has only guessed, such as those of a hidden leg.
	minPointScore = 0.5
	// COCO's person has 17 points. The first 5 are the nose, the eyes and the ears.
	cocoPoints, cocoFacePoints = 17, 5
	// minDottedSide is the size of box, in the canvas's pixels, below which dots would bury a skeleton.
	minDottedSide = 64
)

// cocoSkeleton joins the points of COCO's person, which are counted from 0 here.
var cocoSkeleton = [][2]int{
	{15, 13}, {13, 11}, {16, 14}, {14, 12}, // legs
	{11, 12}, {5, 11}, {6, 12}, {5, 6}, // trunk
	{5, 7}, {7, 9}, {6, 8}, {8, 10}, // arms
	{1, 2}, {0, 1}, {0, 2}, {1, 3}, {2, 4}, {3, 5}, {4, 6}, // head
}

// points draws an object's landmarks and key points.
func (c *Canvas) points(o object) {
	var dots []segment
	dot := func(x, y float64) { dots = append(dots, segment{c.at(x, y), c.at(x, y)}) }
	for _, p := range o.Landmarks {
		dot(p[0], p[1])
	}
	isSmall := sideOf(o.area) < minDottedSide
	var limbs []segment
	if len(o.Keypoints) == cocoPoints {
		limbs = c.limbs(o.Keypoints, isSmall)
	}
	for _, p := range o.Keypoints {
		if p[2] >= minPointScore && (!isSmall || limbs == nil) {
			dot(p[0], p[1])
		}
	}
	width := max(0.75*float64(o.stroke), 2)
	if isSmall {
		width = 1.25
	}
	c.lines(limbs, width, o.color)
	c.lines(dots, 2*width, white) // white sets joints off from their limbs, and landmarks from a face
}

// limbs joins the points that are sure. It leaves a small person's face clear.
func (c *Canvas) limbs(points [][3]float64, isSmall bool) (limbs []segment) {
	for _, pair := range cocoSkeleton {
		from, to := points[pair[0]], points[pair[1]]
		isSure := from[2] >= minPointScore && to[2] >= minPointScore
		isHead := pair[0] < cocoFacePoints
		if isSure && (!isHead || !isSmall) {
			limbs = append(limbs, segment{c.at(from[0], from[1]), c.at(to[0], to[1])})
		}
	}
	return limbs
}

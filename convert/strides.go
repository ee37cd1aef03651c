package convert

// strides says how a tensor's index changes along one axis of a picture.
type strides struct {
	// cell is the distance from one cell to the next.
	cell int32
	// patch and block are added to that distance where the next cell starts a patch, and where it starts a block too.
	// They are 0 without patches.
	patch, block int32
}

// offset returns the distance from the axis's first cell to another. It is offset_along in kernels/job.cl.
func (s strides) offset(cell int, patchSide, blockSide int32) int {
	if patchSide == 0 {
		return cell * int(s.cell)
	}
	return cell*int(s.cell) + cell/int(patchSide)*int(s.patch) + cell/int(blockSide)*int(s.block)
}

// reversed returns the strides from the axis's last cell backwards. They hold for patches too, since an axis has whole
// blocks.
func (s strides) reversed() strides { return strides{-s.cell, -s.patch, -s.block} }

// frameLayout says where one frame's elements lie in a tensor.
type frameLayout struct {
	origin, channelStride int
	x, y                  strides
}

// layoutOf returns the layout of the frame with the given index in the tensor. Repeats of a clip's last frame count.
func (s Spec) layoutOf(index int) frameLayout {
	channels, pixels := s.Channels.count(), s.Width*s.Height
	l := frameLayout{origin: index * channels * pixels, channelStride: pixels}
	l.x.cell, l.y.cell = 1, int32(s.Width)
	switch {
	case s.HasPatches():
		p := s.Patches
		inPatch := index % p.Frames
		l.origin = (index-inPatch)*channels*pixels + inPatch*p.Side*p.Side
		l.channelStride = p.Frames * p.Side * p.Side
		patch := s.patchElements()
		block := p.Merge * p.Merge * patch
		l.x = p.strides(1, patch, block)
		l.y = p.strides(p.Side, p.Merge*patch, s.Width/p.BlockSide()*block)
	case s.Layout == NHWC:
		l.channelStride = 1
		l.x.cell, l.y.cell = int32(channels), int32(channels*s.Width)
	case s.Layout == NCTHW:
		inClip := index % s.ClipLength
		l.origin = (index-inClip)*channels*pixels + inClip*pixels
		l.channelStride = s.ClipLength * pixels
	}
	return l
}

// strides takes the distances between the starts of neighbouring cells, patches and blocks along an axis.
func (p Patches) strides(cell, patch, block int) strides {
	return strides{cell: int32(cell), patch: int32(patch - p.Side*cell), block: int32(block - p.Merge*patch)}
}

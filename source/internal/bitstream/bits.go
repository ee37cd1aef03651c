package bitstream

// bitReader reads a header from its first bit. Past the end it gives zeros, and sets failed.
type bitReader struct {
	data []byte
	// escaped is set for a NAL unit, whose emulation prevention bytes are passed over (H.264, section 7.4.1).
	escaped bool
	failed  bool
	// current has left bits that are unread. zeros counts the zero bytes that have just been read.
	current     byte
	left, zeros int
}

func nalReader(payload []byte) *bitReader { return &bitReader{data: payload, escaped: true} }

func (r *bitReader) flag() bool {
	if r.left == 0 {
		if r.escaped && r.zeros >= 2 && len(r.data) > 0 && r.data[0] == 3 {
			r.data, r.zeros = r.data[1:], 0
		}
		if len(r.data) == 0 {
			r.failed = true
			return false
		}
		r.current, r.data, r.left = r.data[0], r.data[1:], 8
		r.zeros++
		if r.current != 0 {
			r.zeros = 0
		}
	}
	r.left--
	return r.current>>r.left&1 != 0
}

// bits reads u(n). With n above 62 it only skips.
func (r *bitReader) bits(n int) (value int64) {
	for range n {
		value <<= 1
		if r.flag() {
			value++
		}
	}
	return value
}

// unsigned reads ue(v), an Exp-Golomb code (H.264, section 9.1).
func (r *bitReader) unsigned() int64 {
	const maxLeadingZeros = 31
	zeros := 0
	for !r.flag() {
		if zeros++; zeros > maxLeadingZeros {
			r.failed = true
			return 0
		}
	}
	return 1<<zeros - 1 + r.bits(zeros)
}

// upTo reads ue(v), and fails if that is above a limit.
func (r *bitReader) upTo(limit int) int {
	value := r.unsigned()
	if value > int64(limit) {
		r.failed = true
		return 0
	}
	return int(value)
}

// signed reads se(v).
func (r *bitReader) signed() int64 {
	code := r.unsigned()
	if code%2 == 0 {
		return -code / 2
	}
	return (code + 1) / 2
}

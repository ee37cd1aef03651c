package bitstream

// bitReader reads a header bit by bit. Past the end of the data it returns zeros, and sets failed.
type bitReader struct {
	data []byte
	// escaped is set for a NAL unit, whose emulation prevention bytes must be skipped (H.264, section 7.4.1).
	escaped bool
	failed  bool
	// current is the byte being read, and left counts its unread bits. zeros counts the zero bytes in a row that were just
	// read.
	current     byte
	left, zeros int
}

func nalReader(payload []byte) *bitReader { return &bitReader{data: payload, escaped: true} }

func (r *bitReader) flag() bool {
	if r.left == 0 {
		if r.escaped && r.zeros >= 2 && len(r.data) > 0 && r.data[0] == 3 {
			r.data = r.data[1:]
			r.zeros = 0
		}
		if len(r.data) == 0 {
			r.failed = true
			return false
		}
		r.current, r.data = r.data[0], r.data[1:]
		r.left = 8
		r.zeros++
		if r.current != 0 {
			r.zeros = 0
		}
	}
	r.left--
	return r.current>>r.left&1 != 0
}

// bits reads u(n). For n above 62 the value is meaningless, and the call only skips the bits.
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
		zeros++
		if zeros > maxLeadingZeros {
			r.failed = true
			return 0
		}
	}
	return 1<<zeros - 1 + r.bits(zeros)
}

// upTo reads ue(v), and sets failed if the value is above the limit.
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

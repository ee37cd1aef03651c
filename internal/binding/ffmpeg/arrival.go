package ffmpeg

/*
#include <libavcodec/avcodec.h>

// The opaque fields hold integers here. They are read and written in C, because Go must not take them for pointers.
static void set_packet_number(AVPacket *packet, intptr_t number) { packet->opaque = (void *)number; }
static intptr_t packet_number(const AVPacket *packet) { return (intptr_t)packet->opaque; }
static intptr_t frame_number(const AVFrame *frame) { return (intptr_t)frame->opaque; }
*/
import "C"

import (
	"time"

	"github.com/asticode/go-astiav"
)

// epoch is the origin of the arrival times, which are stored as nanoseconds in FFmpeg's opaque fields.
var epoch = time.Now()

// SetArrival records when a packet arrived. A decoder that [Prepare] has set up passes the time on to the frame.
func SetArrival(packet *astiav.Packet, at time.Time) {
	C.set_packet_number(cPacket(packet), C.intptr_t(at.Sub(epoch)))
}

// Arrival returns the arrival time of a frame's packet, or the zero time if none was recorded.
func Arrival(frame *astiav.Frame) time.Time { return arrival(C.frame_number(cFrame(frame))) }

// PacketArrival returns the arrival time of a packet, or the zero time if none was recorded.
func PacketArrival(packet *astiav.Packet) time.Time { return arrival(C.packet_number(cPacket(packet))) }

func arrival(sinceEpoch C.intptr_t) time.Time {
	if sinceEpoch == 0 {
		return time.Time{}
	}
	return epoch.Add(time.Duration(sinceEpoch))
}

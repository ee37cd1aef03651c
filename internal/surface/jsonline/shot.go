package jsonline

// Shot is the line of a shot. Its frame fields describe the shot's first frame.
type Shot struct {
	FrameFields
	// EndFrame and EndTime are exclusive.
	EndFrame     int     `json:"end_frame"`
	EndTime      float64 `json:"end_time"`
	Transition   string  `json:"transition"`
	Activity     float64 `json:"activity"`
	CameraMotion float64 `json:"camera_motion"`
	// Picture is the path of the shot's JPEG, if there is one.
	Picture string `json:"picture,omitempty"`
}

package jsonline

// Event is the line of an event. It has only the fields that its kind of event needs. Times are in seconds.
type Event struct {
	Source string  `json:"source"`
	Frame  int     `json:"frame"`
	Time   float64 `json:"time"`
	Event  string  `json:"event"`

	Track int         `json:"track,omitempty"`
	Label string      `json:"label,omitempty"`
	Box   *[4]float64 `json:"box,omitempty"`

	Line      string   `json:"line,omitempty"`
	Direction string   `json:"direction,omitempty"`
	Zone      string   `json:"zone,omitempty"`
	Dwell     *float64 `json:"dwell,omitempty"`
	Error     string   `json:"error,omitempty"`

	// Received is Unix time, and appears only for a live input.
	Received float64 `json:"received,omitempty"`
	Snapshot string  `json:"snapshot,omitempty"`
	Clip     string  `json:"clip,omitempty"`
}

package api

// GetOutline returns what a reader of a task's whole log needs beside it.
var GetOutline = Op[StatusRequest, Outline]{"outline"}

// Outline is what a task was asked, and the tasks that it started.
type Outline struct {
	// Objective is whole.
	Objective string `json:"objective"`
	// Provider names the model's provider, on the built-in loop.
	Provider string `json:"provider,omitempty"`
	// Children holds ids, oldest first.
	Children []string `json:"children,omitempty"`
}

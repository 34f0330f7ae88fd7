// Command streamer is an ACP agent that works until a lock is released:
//
//	streamer LOCKFILE DEPUTY
//
// Each second it takes one step: ten pieces of text, a tool call and its result.
// Then it reports through deputy, and answers with the number of its steps.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"
)

func main() {
	for in := json.NewDecoder(os.Stdin); ; {
		var request struct {
			ID     json.RawMessage
			Method string
		}
		if in.Decode(&request) != nil {
			return
		}
		result := "{}"
		switch request.Method {
		case "initialize":
			result = `{"protocolVersion":1}`
		case "session/new":
			result = `{"sessionId":"s"}`
		case "session/prompt":
			work(os.Args[1], os.Args[2])
			result = `{"stopReason":"end_turn"}`
		}
		if request.ID != nil {
			fmt.Printf(`{"jsonrpc":"2.0","id":%s,"result":%s}`+"\n", request.ID, result)
		}
	}
}

func work(lockFile, deputy string) {
	reported := make(chan error, 1)
	go func() { reported <- reportOnRelease(lockFile, deputy) }()
	steps := 0
	for ; len(reported) == 0; steps++ {
		for range 10 {
			time.Sleep(100 * time.Millisecond)
			say(fmt.Sprintf("<%d> a few more words, ", steps))
		}
		update(`"tool_call","toolCallId":"%d","title":"Read README.md","kind":"read","status":"in_progress","rawInput":{"path":"README.md"}`, steps)
		update(`"tool_call_update","toolCallId":"%d","status":"completed","content":[{"type":"content","content":{"type":"text","text":"%0400d"}}]`, steps, 0)
	}
	if err := <-reported; err != nil {
		log.Fatal(err)
	}
	say(fmt.Sprintf("steps: %d", steps))
}

func reportOnRelease(lockFile, deputy string) error {
	lock, err := os.Open(lockFile)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_SH); err != nil {
		return err
	}
	report := exec.Command(deputy, "team", "report", "progress", "Nearly done.")
	report.Stderr = os.Stderr
	return report.Run()
}

func say(text string) { update(`"agent_message_chunk","content":{"type":"text","text":%q}`, text) }

func update(format string, args ...any) {
	fmt.Printf(`{"jsonrpc":"2.0","method":"session/update","params":{"sessionId":"s","update":{"sessionUpdate":`+format+"}}}\n", args...)
}

package api

// Three bytes of JSON can decode to a whole task, so a message's size alone does not bound the memory that it takes.
const (
	maxObjects = 50_000
	maxItems   = 500_000
)

// CheckShape refuses JSON that has too many parts to decode. It allocates nothing, and leaves faults of syntax to the decoder.
func CheckShape(message []byte) error {
	objects, items, quoted := 0, 0, false
	for i := 0; i < len(message) && len(message) > maxObjects; i++ {
		switch b := message[i]; {
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\':
			i++
		case quoted:
		case b == '{':
			objects++
		case b == '[' || b == ',':
			items++
		}
	}
	if objects > maxObjects || items > maxItems {
		return Errorf(LimitExceeded, "one message holds at most %d objects and %d items, and a batch %d tasks; split it", maxObjects, maxItems, MaxBatch)
	}
	return nil
}

//! Models of the lab's components, in virtual time.

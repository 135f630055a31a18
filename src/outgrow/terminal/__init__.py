"""What a person sees and types. prompt_toolkit and rich load only where there is a terminal."""

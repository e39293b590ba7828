"""What a picture's own geometry says of its layout, beside what the models say."""

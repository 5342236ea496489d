"""Code that runs inside a Blender subprocess. Nothing else imports it."""

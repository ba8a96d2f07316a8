<!-- Hides Jetty's own defaults, which name classes that the bundle has renamed. -->
<web-app/>

package v1alpha1

// ReasonVolumesTooLarge is a reason of a PodListeners. It means that the files and member lists of a pod's volumes are past
// the limit for one pod, or for its namespace.
const ReasonVolumesTooLarge = "VolumesTooLarge"
